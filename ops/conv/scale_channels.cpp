#include "ops/conv/activation_attr.h"
#include "ops/conv/filters.h"

namespace weft {
namespace {

enum ScalingInput : uint8_t { kScale, kShift, kFirstPart };

Dims scale_channels_shape(ShapeContext& c) {
  ImageDims y = ImageDims::of(c, kFirstPart, kChannelsLast);
  for (int input = kFirstPart + 1; input < c.input_count(); ++input) {
    const ImageDims part = ImageDims::of(c, input, kChannelsLast);
    y = {unify(part.batch, y.batch, "the batch size"), y.channels + part.channels,
         unify(part.spatial, y.spatial, "the spatial shape")};
  }
  check_per_channel(c, kScale, y.channels);
  check_per_channel(c, kShift, y.channels);
  activation_of(c.attrs());
  return y.joined(kChannelsLast);
}

void scale_channels_kernel(KernelContext& c) {
  const int64_t channels = c.output().dim(-1);
  const simd::Activation activation = activation_of(c.attrs());
  c.parallel_ranges(
      c.output().size() / channels, ceil_div(16384, channels), [&](int64_t begin, int64_t end, int) {
        int64_t first = 0;
        for (const Tensor& part : c.inputs().subspan(kFirstPart)) {
          const int64_t width = part.dim(-1);
          simd::scale_columns(part.data<float>() + begin * width, end - begin, width,
                              c.input(kScale).data<float>() + first, c.input(kShift).data<float>() + first,
                              activation, c.output().data<float>() + begin * channels + first, channels);
          first += width;
        }
      });
}

}  // namespace

WEFT_DECLARE_OP(scaleChannels) {
  op.doc(
        "Joins the channels of channels-last images, and computes activation(x · scale + shift): a "
        "`batchNorm` that follows no convolution.")
      .input("scale", DType::kFloat32)
      .input("shift", DType::kFloat32)
      .variadic_input("parts", DType::kFloat32)
      .output("y", DType::kFloat32)
      .optional_attr("activation", AttrType::kFloats)
      .shape(scale_channels_shape)
      .internal()
      .in_place(kFirstPart)
      .cpu(scale_channels_kernel);
}

}  // namespace weft
