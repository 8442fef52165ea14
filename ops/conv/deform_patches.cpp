#include "ops/conv/deformation.h"

namespace weft {
namespace {

Dims deform_patches_shape(ShapeContext& c) {
  const ImageDims x = ImageDims::of(c, 0, kChannelsFirst);
  const Dims kernel = to_dims(c.attrs().get_ints("kernel"));
  const Dims spatial = windowed_dims(c.attrs(), x.spatial, kernel);
  const int64_t groups = c.attrs().get_int("groups");
  require(groups >= 1 && !differs(x.channels / groups * groups, x.channels), "the ", x.channels,
          " channels do not divide into ", groups, " groups of offsets");
  const auto shape_with = [&](Dim channels) {
    return ImageDims{x.batch, channels * product(kernel), spatial}.joined(kChannelsFirst);
  };
  unify(c.shape(1), shape_with(Dim(groups) * kernel.size()), "the shape of the offsets");
  if (c.has_input(2)) unify(c.shape(2), shape_with(groups), "the shape of the mask");
  return shape_with(x.channels);
}

template <class T>
void sample_patches(KernelContext& c) {
  const Window window = make_window(c, kChannelsFirst, Shape(c.attrs().get_ints("kernel")));
  const int rank = c.input().rank() - 2;
  const int64_t groups = c.attrs().get_int("groups");
  const int64_t channels = c.input().dim(1) / groups;
  const int64_t taps = window.taps();
  const int64_t pixels = window.output_pixels();
  const T* mask = c.optional_data<T>(2);
  c.parallel_for(c.input().dim(0) * groups * taps, [&](int64_t task, int) {
    const Position tap = window.tap_at(task % taps);
    const T* x = c.input().data<T>() + task / taps * channels * window.input_pixels();
    const T* offsets = c.input(1).data<T>() + task * rank * pixels;
    T* y = c.output().data<T>() + (task / taps * channels * taps + task % taps) * pixels;
    for (int64_t at = 0; at < pixels; ++at) {
      const MovedTap<double> moved(window, window.output_at(at), tap, rank, offsets + at);
      const double scale = mask != nullptr ? mask[task * pixels + at] : 1;
      for (int64_t channel = 0; channel < channels; ++channel)
        y[channel * taps * pixels + at] =
            static_cast<T>(scale * moved.of(x + channel * window.input_pixels()));
    }
  });
}

}  // namespace

WEFT_DECLARE_OP(deformPatches) {
  window_attrs(op)
      .doc(
          "The patches [batch, channels × taps, windows...] of a deformable convolution. Each tap is moved "
          "by offsets [batch, groups × taps × spatial axes, windows...], sampled linearly with zeros outside "
          "x, and multiplied by the mask [batch, groups × taps, windows...].")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .input("offsets", kT)
      .optional_input("mask", kT)
      .output("patches", kT)
      .required_attr("kernel", AttrType::kInts)
      .attr("groups", 1)
      .shape(deform_patches_shape)
      .widens_halves()
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), sample_patches, (c), WEFT_REAL_TYPES); });
}

}  // namespace weft
