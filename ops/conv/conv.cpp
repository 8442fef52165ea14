#include "ops/conv/convolve.h"
#include "ops/conv/layout.h"

namespace weft {
namespace {

Dims conv_shape(ShapeContext& c) {
  const Layout layout = layout_of(c.attrs());
  const ImageDims y = convolved_dims(c.attrs(), ImageDims::of(c, 0, layout), c.shape(1));
  check_per_channel(c, 2, y.channels);
  return y.joined(layout);
}

/// The definition, as it stands.
template <class T>
void convolve_plainly(KernelContext& c, const Window& window, const Filters& filters) {
  const T* bias = c.optional_data<T>(2);
  const int64_t taps = window.taps();
  const int64_t input_pixels = window.input_pixels();
  c.parallel_for(c.input().dim(0) * filters.outputs(), [&](int64_t plane, int) {
    const int64_t channel = plane % filters.outputs();
    const T* x = c.input().data<T>() + plane / filters.group_outputs * filters.group_inputs * input_pixels;
    const T* w = c.input(1).data<T>() + channel * filters.group_inputs * taps;
    T* y = c.output().data<T>() + plane * window.output_pixels();
    for (int64_t at = 0; at < window.output_pixels(); ++at) {
      T sum = bias != nullptr ? bias[channel] : 0;
      if (filters.group_inputs > 0) {
        window.for_each_tap(window.output_at(at), [&](int64_t tap, int64_t pixel) {
          for (int64_t i = 0; i < filters.group_inputs; ++i)
            sum += x[i * input_pixels + pixel] * w[i * taps + tap];
        });
      }
      y[at] = sum;
      checkpoint(taps * filters.group_inputs + 1);
    }
  });
}

/// Packs the weights and changes the layout at every call. Graph passes do both once instead.
void convolve_packing(KernelContext& c, const Window& window, const Filters& filters) {
  auto* packed = c.scratch<float>(filters.packed_floats());
  auto* result = c.scratch<float>(c.output().size());
  filters.pack(c, c.input(1).data<float>(), packed);
  convolve(c, {window,
               filters,
               Images::of(c.input(), kChannelsFirst),
               packed,
               {.bias = c.optional_data<float>(2)},
               result,
               filters.outputs()});
  copy_to_channels_first(c, result, c.output());
}

class UnpackedConv {
 public:
  explicit UnpackedConv(const KernelContext& c)
      : filters_(c.input(1).shape(), c.attrs().get_int("groups")),
        window_(make_window(c, kChannelsFirst, filters_.kernel)) {
    if (c.input().size() > 0 && filters_.allow(ConvMethod::kDepthwise, c.attrs()))
      filters_.method = ConvMethod::kDepthwise;
  }

  void run(KernelContext& c) const {
    if (c.dtype() == DType::kFloat32 && c.input().size() > 0) return convolve_packing(c, window_, filters_);
    BUILD_SINGLE_SELECTOR(c.dtype(), convolve_plainly, (c, window_, filters_), WEFT_REAL_TYPES);
  }

 private:
  Filters filters_;
  Window window_;
};

}  // namespace

WEFT_DECLARE_OP(conv) {
  layout_attr(window_attrs(op))
      .doc(
          "Cross-correlates x [batch, channels, spatial...] with w [outputs, channels / groups, kernel...] "
          "over one to three axes, and adds a bias per output channel. `pads` lists the zeros before each "
          "axis, then those after; `autoPad` instead pads so that each output size is the input's divided by "
          "the stride, rounded up."
          " With the `layout` \"channelsLast\", x and y have their channels last.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .input("w", kT)
      .optional_input("bias", kT)
      .output("y", kT)
      .attr("groups", 1)
      .shape(conv_shape)
      .flops([](const ShapeContext& c) {
        return 2 * count_of(c.output().dims) * count_of(c.shape(1).slice(1, c.rank(1)));
      })
      .widens_halves()
      .cpu<InChannelsFirst<UnpackedConv>>();
}

}  // namespace weft
