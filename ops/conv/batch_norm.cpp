#include <cmath>

#include "ops/conv/filters.h"

namespace weft {
namespace {

Dims batch_norm_shape(ShapeContext& c) {
  require(c.rank() >= 2, "input 'x' has shape ", c.shape(),
          " but should have a batch axis and a channel axis");
  for (int input = 1; input < c.input_count(); ++input) check_per_channel(c, input, c.shape()[1]);
  return c.shape();
}

template <class T>
void normalize_channels(KernelContext& c) {
  const int64_t channels = c.input().dim(1);
  const int64_t planes = c.input().dim(0) * channels;
  const int64_t pixels = c.input().size() / planes;
  const double epsilon = c.attrs().get_float("epsilon");
  c.parallel_ranges(planes, 8192 / pixels, [&](int64_t begin, int64_t end, int) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const auto parameter = [&](int input) { return c.input(input).data<T>()[plane % channels]; };
      const auto scale = static_cast<T>(parameter(1) / std::sqrt(parameter(4) + epsilon));
      const T bias = parameter(2);
      const T mean = parameter(3);
      const T* x = c.input().data<T>() + plane * pixels;
      T* y = c.output().data<T>() + plane * pixels;
      for_each_index(pixels, [=](int64_t i) { y[i] = (x[i] - mean) * scale + bias; });
    }
  });
}

}  // namespace

WEFT_DECLARE_OP(batchNorm) {
  op.doc(
        "(x - mean) / sqrt(variance + epsilon) · scale + bias, where x is [batch, channels, ...] and the "
        "others have one value per channel.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .input("scale", kT)
      .input("bias", kT)
      .input("mean", kT)
      .input("variance", kT)
      .output("y", kT)
      .attr("epsilon", 1e-5)
      .shape(batch_norm_shape)
      .widens_halves()
      .in_place(0)
      .axis_flow([](const ShapeContext& /*c*/, int axis) { return AxisFlow{axis, axis != 1}; })
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.dtype(), normalize_channels, (c), WEFT_REAL_TYPES);
      });
}

}  // namespace weft
