#include "ops/conv/activation_attr.h"
#include "ops/conv/filters.h"

namespace weft {
namespace {

Dims scale_channels_shape(ShapeContext& c) {
  const ImageDims x = ImageDims::of(c, 0, Layout::kChannelsLast);
  check_per_channel(c, 1, x.channels);
  check_per_channel(c, 2, x.channels);
  activation_of(c.attrs());
  return c.shape();
}

void scale_channels_kernel(KernelContext& c) {
  const int64_t channels = c.input().dim(-1);
  const simd::Activation activation = activation_of(c.attrs());
  c.parallel_ranges(c.input().size() / channels, ceil_div(8192, channels),
                    [&](int64_t begin, int64_t end, int) {
                      simd::scale_columns(c.input().data<float>() + begin * channels, end - begin, channels,
                                          c.input(1).data<float>(), c.input(2).data<float>(), activation,
                                          c.output().data<float>() + begin * channels);
                    });
}

}  // namespace

WEFT_DECLARE_OP(scaleChannels) {
  op.doc("activation(x · scale + shift) on channels-last images: a batchNorm that follows no convolution.")
      .input("x", DType::kFloat32)
      .input("scale", DType::kFloat32)
      .input("shift", DType::kFloat32)
      .output("y", DType::kFloat32)
      .optional_attr("activation", AttrType::kFloats)
      .shape(scale_channels_shape)
      .internal()
      .in_place(0)
      .cpu(scale_channels_kernel);
}

}  // namespace weft
