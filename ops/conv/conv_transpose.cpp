#include <algorithm>

#include "ops/conv/filters.h"
#include "ops/conv/layout.h"

namespace weft {
namespace {

Dims conv_transpose_shape(ShapeContext& c) {
  const Layout layout = layout_of(c.attrs());
  const ImageDims x = ImageDims::of(c, 0, layout);
  const Dims w = c.shape_of_rank(1, c.rank());
  const int64_t groups = c.attrs().get_int("groups");
  require(groups >= 1, "groups is ", groups, " but should be at least 1");
  require(!differs(x.channels, w[0]), "the input has ", x.channels, " channels but weights of shape ", w,
          " take ", w[0]);
  require(!w[0].known() || w[0].value() % groups == 0, "the weights have ", w[0],
          " input channels, which do not divide into ", groups, " groups");
  const ImageDims y{x.batch, w[1] * groups, transposed_dims(c.attrs(), x.spatial, w.slice(2, w.size()))};
  check_per_channel(c, 2, y.channels);
  return y.joined(layout);
}

/// The definition, as it stands. Graph passes replace a float32 node by a GEMM and `overlapAdd`.
template <class T>
void spread(KernelContext& c, const Window& window, int64_t groups) {
  const Tensor& weights = c.input(1);
  const int64_t group_inputs = weights.dim(0) / groups;
  const int64_t group_outputs = weights.dim(1);
  const int64_t outputs = c.output().dim(1);
  const int64_t pixels = group_inputs > 0 ? window.output_pixels() : 0;
  const int64_t weight_stride = group_outputs * window.taps();
  const T* bias = c.optional_data<T>(2);
  c.parallel_for(c.output().dim(0) * outputs, [&](int64_t plane, int) {
    const int64_t channel = plane % outputs;
    const T* x = c.input().data<T>() + plane / group_outputs * group_inputs * pixels;
    const T* w = weights.data<T>() + channel / group_outputs * group_inputs * weight_stride +
                 channel % group_outputs * window.taps();
    T* y = c.output().data<T>() + plane * window.input_pixels();
    std::fill_n(y, window.input_pixels(), bias != nullptr ? bias[channel] : 0);
    for (int64_t at = 0; at < pixels; ++at) {
      window.for_each_tap(window.output_at(at), [&](int64_t tap, int64_t pixel) {
        T sum = 0;
        for (int64_t i = 0; i < group_inputs; ++i) sum += x[i * pixels + at] * w[i * weight_stride + tap];
        y[pixel] += sum;
      });
      checkpoint(window.taps() * group_inputs);
    }
  });
}

class PlainTransposedConv {
 public:
  explicit PlainTransposedConv(const KernelContext& c)
      : window_(make_transposed_window(c.attrs(), spatial_shape(c.input(), kChannelsFirst),
                                       spatial_shape(c.input(1), kChannelsFirst),
                                       spatial_shape(c.output(), kChannelsFirst))),
        groups_(c.attrs().get_int("groups")) {}

  void run(KernelContext& c) const {
    BUILD_SINGLE_SELECTOR(c.dtype(), spread, (c, window_, groups_), WEFT_REAL_TYPES);
  }

 private:
  Window window_;
  int64_t groups_;
};

}  // namespace

WEFT_DECLARE_OP(convTranspose) {
  layout_attr(transposed_window_attrs(op))
      .doc(
          "The transpose of `conv`: each pixel of x adds a copy of w [channels, outputs / groups, kernel...] "
          "to the output, from which `pads` are cut and to whose ends `outputPadding` is added. Instead, "
          "`outputShape` may give the spatial sizes, or `autoPad` make them the input's times the strides."
          " With the `layout` \"channelsLast\", x and y have their channels last.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .input("w", kT)
      .optional_input("bias", kT)
      .output("y", kT)
      .attr("groups", 1)
      .shape(conv_transpose_shape)
      .flops([](const ShapeContext& c) {
        return 2 * count_of(c.shape()) * count_of(c.shape(1).slice(1, c.rank(1)));
      })
      .widens_halves()
      .cpu<InChannelsFirst<PlainTransposedConv>>();
}

}  // namespace weft
