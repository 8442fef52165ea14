#include <algorithm>
#include <cmath>

#include "ops/core/op.h"

namespace weft {
namespace {

double pivot_size(double x) { return std::fabs(x); }
double pivot_size(Complex128 x) { return std::fabs(x.re) + std::fabs(x.im); }

// Gaussian elimination with partial pivoting, which destroys the matrix.
template <class T>
T eliminate(T* matrix, int64_t n) {
  T determinant = 1;
  for (int64_t k = 0; k < n; ++k) {
    T* row = matrix + k * n;
    T* best = row;
    for (T* other = row + n; other < matrix + n * n; other += n) {
      const double size = pivot_size(other[k]);
      if (size > pivot_size(best[k]) || std::isnan(size)) best = other;
    }
    if (best != row) {
      std::swap_ranges(row + k, row + n, best + k);
      determinant = -determinant;
    }
    determinant *= row[k];
    checkpoint((n - k) * (n - k));
    if (row[k] == T{0}) continue;
    for (T* other = row + n; other < matrix + n * n; other += n) {
      const T factor = other[k] / row[k];
      for (int64_t j = k + 1; j < n; ++j) other[j] = other[j] - factor * row[j];
    }
  }
  return determinant;
}

template <class T>
void det(KernelContext& c) {
  using Wide = std::conditional_t<kIsComplex<T>, Complex128, double>;
  constexpr int64_t kParts = kIsComplex<T> ? 2 : 1;
  const int64_t n = c.input().dim(-1);
  auto* scratch = c.scratch<Wide>(checked_mul(n * n, c.threads()));
  c.parallel_ranges(c.output().size(), 4096 / (n * n + 1), [&](int64_t begin, int64_t end, int worker) {
    Wide* matrix = scratch + worker * n * n;
    for (int64_t i = begin; i < end; ++i) {
      std::copy_n(c.input().data<RealOf<T>>() + i * n * n * kParts, n * n * kParts,
                  reinterpret_cast<double*>(matrix));
      const Wide determinant = eliminate(matrix, n);
      std::copy_n(reinterpret_cast<const double*>(&determinant), kParts,
                  c.output().data<RealOf<T>>() + i * kParts);
    }
  });
}

BUILD_SINGLE_TEMPLATE(template void det, (KernelContext&), WEFT_BLAS_TYPES);

}  // namespace

WEFT_DECLARE_OP(det) {
  op.doc("The determinant of each square matrix in the last two axes, computed in double precision.")
      .types(kT, kBlasTypes | kHalfTypes)
      .input("x", kT)
      .output("y", kT)
      .shape([](ShapeContext& c) {
        const int rank = c.rank();
        require(rank >= 2 && !differs(c.shape()[rank - 2], c.shape()[rank - 1]), "input 'x' has the shape ",
                c.shape(), "; expected square matrices in the last two axes");
        return c.shape().slice(0, rank - 2);
      })
      .widens_halves()
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), det, (c), WEFT_BLAS_TYPES); });
}

}  // namespace weft
