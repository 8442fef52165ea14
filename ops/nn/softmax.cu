#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/reduce/reducers.h"
#include "ops/reduce/reduction_layout.h"

namespace weft::cuda {
namespace {

// A block takes a line. It reads it three times, of which two come from the cache.
template <class T>
struct SoftmaxLine {
  using Real = Widened<T>;
  struct Shared {
    Real totals[kBlockThreads];
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t line) const {
    using Max = reducer::Max<Real>;
    const int64_t start = line / split.inner * split.length * split.inner + line % split.inner;
    const auto value = [&](int64_t i) { return widen(x[start + i * split.inner]); };
    const Real peak = block.fold(shared.totals, split.length, Max::identity(), value,
                                 [](Real a, Real b) { return Max::combine(a, b); });
    const Real sum =
        block.sum(shared.totals, split.length, [&](int64_t i) { return std::exp(value(i) - peak); });
    const Real log_sum = std::log(sum);
    block.share(split.length, [&](int64_t i) {
      const Real shifted = value(i) - peak;
      y[start + i * split.inner] = narrow<T>(logarithm ? shifted - log_sum : std::exp(shifted) / sum);
    });
  }

  AxisSplit split;
  const T* x;
  T* y;
  bool logarithm;
};

template <class T>
void softmax(KernelContext& c, bool logarithm) {
  const AxisSplit split(c.input().shape(), c.axis());
  launch_blocks(queue_of(c), split.outer * split.inner, threads_for(split.length),
                SoftmaxLine<T>{split, c.input().data<T>(), c.output().data<T>(), logarithm});
}

BUILD_SINGLE_TEMPLATE(template void softmax, (KernelContext&, bool), WEFT_FLOAT_TYPES);

}  // namespace

WEFT_CUDA_KERNELS(softmax) {
  table.add("softmax", [](KernelContext& c) {
    BUILD_SINGLE_SELECTOR(c.dtype(), softmax, (c, false), WEFT_FLOAT_TYPES);
  });
  table.add("logSoftmax",
            [](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), softmax, (c, true), WEFT_FLOAT_TYPES); });
}

}  // namespace weft::cuda
