#include <algorithm>
#include <cmath>

#include "ops/core/op.h"

namespace weft {
namespace {

Dims lrn_shape(ShapeContext& c) {
  require(c.attrs().get_int("size") >= 1, "size is ", c.attrs().get_int("size"), " but should be at least 1");
  require(c.rank() >= 2, "input 'x' has shape ", c.shape(),
          " but should have a batch axis and a channel axis");
  return c.shape();
}

template <class T>
void normalize_locally(KernelContext& c) {
  const int64_t channels = c.input().dim(1);
  const int64_t planes = c.input().dim(0) * channels;
  const int64_t pixels = c.input().size() / planes;
  const int64_t size = c.attrs().get_int("size");
  const auto alpha = static_cast<T>(c.attrs().get_float("alpha") / static_cast<double>(size));
  const auto beta = static_cast<T>(c.attrs().get_float("beta"));
  const auto bias = static_cast<T>(c.attrs().get_float("bias"));
  c.parallel_for(planes, [&](int64_t plane, int) {
    const int64_t channel = plane % channels;
    const T* x = c.input().data<T>() + plane * pixels;
    T* y = c.output().data<T>() + plane * pixels;
    std::fill_n(y, pixels, 0);
    for (int64_t near = -std::min(channel, (size - 1) / 2);
         near <= std::min(channels - 1 - channel, size / 2); ++near) {
      const T* neighbour = x + near * pixels;
      for_each_index(pixels, [=](int64_t i) { y[i] += neighbour[i] * neighbour[i]; });
      checkpoint(pixels);
    }
    for_each_index(pixels, [=](int64_t i) { y[i] = x[i] * std::pow(bias + alpha * y[i], -beta); });
  });
}

}  // namespace

WEFT_DECLARE_OP(lrn) {
  op.doc(
        "Local response normalisation of x [batch, channels, ...]: x / (bias + alpha / size · s)^beta, where "
        "s sums the squares of `size` neighbouring channels.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .output("y", kT)
      .required_attr("size", AttrType::kInt)
      .attr("alpha", 1e-4)
      .attr("beta", 0.75)
      .attr("bias", 1.0)
      .shape(lrn_shape)
      .widens_halves()
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.dtype(), normalize_locally, (c), WEFT_REAL_TYPES);
      });
}

}  // namespace weft
