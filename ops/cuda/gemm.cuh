// The portable GEMM: for the dtypes that cuBLAS lacks, and for sizes that change under a CUDA
// Graph.
#pragma once

#include <array>

#include "ops/cuda/fold.cuh"
#include "ops/cuda/halves.cuh"
#include "ops/elementwise/arithmetic.h"

namespace weft::cuda {

template <class Y, class A, class B>
struct InnerProducts {
  using State = Widened<Y>;

  WEFT_HOST_DEVICE static State identity() { return 0; }
  WEFT_HOST_DEVICE static State combine(State left, State right) { return wrapping_add(left, right); }
  WEFT_HOST_DEVICE State read(const PerOperand& at, int64_t /*position*/) const {
    return wrapping_mul(static_cast<State>(widen(a[at[2]])), static_cast<State>(widen(b[at[0]])));
  }
  WEFT_HOST_DEVICE void write(int64_t at, State sum) const { y[at] = narrow<Y>(wrapping_mul(sum, alpha)); }

  const A* a;
  const B* b;
  Y* y;
  State alpha;
};

/// Queues y = alpha·a·b for [..., m, k] and [..., k, n], of any strides. Leading axes broadcast to those of
/// y.
template <class Y, class A, class B>
void multiply_portably(KernelContext& c, const Tensor& a, const Tensor& b, const Tensor& y,
                       Widened<Y> alpha = 1) {
  // How a factor moves with y, once the axis that is summed is out of the way.
  const auto following_y = [&](const Tensor& factor, int summed) {
    Shape shape = factor.shape();
    shape[factor.rank() + summed] = 1;
    return factor.view(shape, factor.strides()).broadcast_to(y.shape()).strides();
  };
  const Strides kept[] = {following_y(b, -2), y.strides(), following_y(a, -1)};
  const Strides summed[] = {{b.stride(-2)}, {0}, {a.stride(-1)}};
  const ReductionLayout layout{simplify_layout(y.shape(), kept), simplify_layout({a.dim(-1)}, summed)};
  fold(c, layout, InnerProducts<Y, A, B>{a.data<A>(), b.data<B>(), y.data<Y>(), alpha});
}

}  // namespace weft::cuda
