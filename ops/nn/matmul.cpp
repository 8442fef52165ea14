#include <algorithm>
#include <type_traits>

#include "ops/blas/matmul_shapes.h"
#include "ops/blas/multiply.h"
#include "ops/blas/packed_gemm.h"
#include "ops/blas/small_gemms.h"
#include "ops/core/loops/strided.h"
#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/nn/batch.h"
#include "ops/pointwise/epilogue.h"

namespace weft {
namespace {

/// Sums wrap around, so one unsigned T serves the signed type of its size too.
template <class T>
void multiply_integers(KernelContext& c, const Tensor& a, const Tensor& b, const Tensor& y) {
  using Wide =
      std::common_type_t<T, unsigned>;  // Narrower types would be promoted to int, which may not overflow.
  constexpr int64_t kTermsPerTask = 1 << 16;
  const Shape batch = y.shape().slice(0, y.rank() - 2);
  const int64_t m = y.dim(-2);
  const int64_t n = y.dim(-1);
  const int64_t depth = a.dim(-1);
  // Wide rows of y grow by multiples of b's rows. Narrow ones are dot products, with b's columns contiguous.
  const bool by_dots = n < 16 && depth > n;
  const auto contiguous = [&](const Tensor& factor, bool columns) {
    if (factor.stride(columns ? -2 : -1) == 1) return factor;
    Shape order;
    for (int axis = 0; axis < factor.rank(); ++axis) order.push_back(axis);
    if (columns) std::swap(order[factor.rank() - 2], order[factor.rank() - 1]);
    Tensor copy = c.scratch_tensor(factor.dtype(), factor.permuted(order).shape()).permuted(order);
    copy_elements(factor, copy, c.workers());
    return copy;
  };
  const Tensor left = contiguous(a, false);
  const Tensor right = contiguous(b, by_dots);
  const int64_t b_step = right.stride(by_dots ? -1 : -2);
  c.parallel_ranges(y.size() / n, kTermsPerTask / n / (depth + 1), [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      const T* factors = left.data<T>() + batch_offset(left, 2, batch, row / m) + row % m * left.stride(-2);
      const T* terms = right.data<T>() + batch_offset(right, 2, batch, row / m);
      T* sums = y.data<T>() + row * n;
      std::fill_n(sums, n, T{0});
      for (const Stretches::Range piece : Stretches(depth, n)) {
        vectorized([=] {
          for (int64_t j = 0; j < n && by_dots; ++j) {
            Wide sum = sums[j];
            WEFT_LANES_GATHERING(+ : sum)
            for (int64_t k = piece.begin; k < piece.end; ++k) sum += Wide{factors[k]} * terms[j * b_step + k];
            sums[j] = static_cast<T>(sum);
          }
          for (int64_t k = piece.begin; k < piece.end && !by_dots; ++k) {
            const Wide factor = factors[k];
            WEFT_LANES for (int64_t j = 0; j < n; ++j) sums[j] =
                static_cast<T>(sums[j] + factor * terms[k * b_step + j]);
          }
        });
      }
    }
  });
}

BUILD_SINGLE_TEMPLATE(template void multiply_integers,
                      (KernelContext&, const Tensor&, const Tensor&, const Tensor&), WEFT_UNSIGNED_TYPES);

void matmul(KernelContext& c, const NoSettings& /*settings*/, const simd::Epilogue& epilogue) {
  const BatchedGemm problem = problem_of_matmul(c);
  if (kIntegerTypes.contains(c.dtype())) {
    if (multiply_small_matrices(c, problem)) return;
    BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), multiply_integers,
                          (c, problem.a.tensor, problem.b.tensor, problem.y), WEFT_UNSIGNED_TYPES);
  } else {
    multiply_matrices(c, problem, epilogue.activation);
  }
}

}  // namespace

WEFT_DECLARE_OP(matmul) {
  op.doc(
        "The matrix product over the last two axes, as numpy.matmul: the other axes broadcast, and a vector "
        "is a row on the left and a column on the right. Integers wrap around. With `int8Activations`, a "
        "product with constant, dequantised b may round each block of a row of a to 8 bits.")
      .input("a", kT)
      .input("b", kT)
      .output("y", kT)
      .types(kT, kNumericTypes)
      .optional_attr(kInt8Activations, AttrType::kBool)
      .strided()
      .widens_halves()
      .shape(matmul_shape)
      .flops(matmul_flops)
      .epilogue()
      .cpu<WithEpilogue<NoSettings, matmul>>();
}

}  // namespace weft
