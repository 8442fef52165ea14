#include "ops/conv/pool.h"

namespace weft {
namespace {

template <class T>
void pool_mean(KernelContext& c, const Window& window, const Divisor& divisor) {
  c.parallel_for(c.input().dim(0) * c.input().dim(1), [&](int64_t plane, int) {
    const T* x = c.input().data<T>() + plane * window.input_pixels();
    T* y = c.output().data<T>() + plane * window.output_pixels();
    for (int64_t at = 0; at < window.output_pixels(); ++at) {
      const Position position = window.output_at(at);
      checkpoint(window.taps());
      double sum = 0;
      window.for_each_tap(position, [&](int64_t /*tap*/, int64_t pixel) { sum += x[pixel]; });
      y[at] = static_cast<T>(sum / static_cast<double>(divisor.at(window, position)));
    }
  });
}

class PlainAveragePool {
 public:
  explicit PlainAveragePool(const KernelContext& c)
      : window_(pool_window(c, kChannelsFirst)), divisor_(c.attrs()) {}

  void run(KernelContext& c) const {
    BUILD_SINGLE_SELECTOR(c.dtype(), pool_mean, (c, window_, divisor_), WEFT_REAL_TYPES);
  }

 private:
  Window window_;
  Divisor divisor_;
};

}  // namespace

WEFT_DECLARE_OP(averagePool) {
  Divisor::declare(pool_attrs(op))
      .doc(
          "The mean of each window over x [batch, channels, spatial...]. `ceilMode` keeps a last window that "
          "overhangs the end. The `divisor` counts the taps inside x, those inside x or its padding, or the "
          "whole kernel."
          " With the `layout` \"channelsLast\", x and y have their channels last.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .output("y", kT)
      .shape([](ShapeContext& c) { return pooled_dims(c); })
      .widens_halves()
      .cpu<PoolKernel<PlainAveragePool>>();
}

}  // namespace weft
