#include <cmath>

#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/reduce/reducers.h"

namespace weft::cuda {
namespace {

WEFT_HOST_DEVICE double pivot_size(Complex128 x) { return std::fabs(x.re) + std::fabs(x.im); }

// A block takes a matrix through Gaussian elimination with partial pivoting, in the double precision that the
// op promises. All its threads find the same pivots, and keep the same product.
template <class T>
struct Eliminate {
  using Wide = reducer::Wide<T>;
  struct Shared {};

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& /*shared*/, int64_t index) const {
    Wide* matrix = copies + index * n * n;
    block.share(n * n, [&](int64_t i) { matrix[i] = reducer::resized<Wide>(x[index * n * n + i]); });
    Wide determinant = 1;
    for (int64_t k = 0; k < n; ++k) {
      int64_t best = k;
      for (int64_t row = k + 1; row < n; ++row) {
        const double size = pivot_size(matrix[row * n + k]);
        if (size > pivot_size(matrix[best * n + k]) || std::isnan(size)) best = row;
      }
      const Wide pivot = matrix[best * n + k];
      const Wide displaced = matrix[k * n + k];
      determinant *= best == k ? pivot : -pivot;
      // Column k is only read from here on, so row `best` has its element in `displaced`.
      const int64_t rest = n - k - 1;
      block.share(rest, [&](int64_t j) {
        const Wide held = matrix[k * n + k + 1 + j];
        matrix[k * n + k + 1 + j] = matrix[best * n + k + 1 + j];
        matrix[best * n + k + 1 + j] = held;
      });
      block.share(pivot == Wide{0} ? 0 : rest * rest, [&](int64_t i) {
        const int64_t row = k + 1 + i / rest;
        const int64_t column = k + 1 + i % rest;
        const Wide factor = (row == best ? displaced : matrix[row * n + k]) / pivot;
        matrix[row * n + column] = matrix[row * n + column] - factor * matrix[k * n + column];
      });
    }
    block.share(1, [&](int64_t /*i*/) { y[index] = reducer::resized<T>(determinant); });
  }

  const T* x;
  T* y;
  Wide* copies;
  int64_t n;
};

template <class T>
void det(KernelContext& c) {
  const int64_t n = c.input().dim(-1);
  launch_blocks(queue_of(c), c.output().size(), threads_for(n * n),
                Eliminate<T>{c.input().data<T>(), c.output().data<T>(),
                             c.scratch<reducer::Wide<T>>(c.input().size()), n});
}

}  // namespace

WEFT_CUDA_KERNELS(det) {
  table.add("det", [](KernelContext& given) {
    with_halves_widened(
        given, [](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), det, (c), WEFT_BLAS_TYPES); });
  });
}

}  // namespace weft::cuda
