// The second half of a transposed convolution. The first is a 1×1 convolution that gives each pixel its
// patch.

#include <algorithm>
#include <numeric>

#include "ops/conv/filters.h"
#include "ops/conv/images.h"
#include "ops/pointwise/epilogue.h"
#include "ops/simd/elementwise.h"
#include "ops/simd/pool.h"

namespace weft {
namespace {

Dims overlap_add_shape(ShapeContext& c) {
  const ImageDims patches = ImageDims::of(c, 0, kChannelsLast);
  const Dims kernel = to_dims(c.attrs().get_ints("kernel"));
  const Dims spatial = transposed_dims(c.attrs(), patches.spatial, kernel);
  const Dim channels = patches.channels / product(kernel);
  const int64_t groups = c.attrs().get_int("groups");
  require(groups >= 1, "groups is ", groups, " but should be at least 1");
  unify(patches.channels, channels / groups * groups * product(kernel), "the size of a patch");
  check_per_channel(c, 1, channels);
  return ImageDims{patches.batch, channels, spatial}.joined(kChannelsLast);
}

/// The patches that cover one output position along one axis. They are evenly spaced, and so are their taps.
struct Cover {
  int64_t offset = 0;
  int64_t count = 0;
};

/// Fills in `covers` for each output position, and returns the distance from one contribution to the next.
int64_t cover_axis(const WindowAxis& axis, int64_t patch_stride, int64_t tap_stride, Cover* covers) {
  std::fill_n(covers, axis.input, Cover{});
  WorkMeter meter;
  for (int64_t patch = 0; patch < axis.output; ++patch) {
    meter.add(axis.kernel);
    for (int64_t tap = axis.first_tap(patch), end = axis.end_tap(patch); tap < end; ++tap) {
      Cover& cover = covers[axis.source(patch, tap)];
      if (cover.count++ == 0) cover.offset = patch * patch_stride + tap * tap_stride;
    }
  }
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  return axis.dilation / common * patch_stride - axis.stride / common * tap_stride;
}

struct OverlapSettings {
  explicit OverlapSettings(const KernelContext& c)
      : window(make_transposed_window(c.attrs(), spatial_shape(c.input(), kChannelsLast),
                                      Shape(c.attrs().get_ints("kernel")),
                                      spatial_shape(c.output(), kChannelsLast))),
        groups(c.attrs().get_int("groups")) {}

  Window window;
  int64_t groups;
  ElementLoop add = simd::vector_loop("add");
};

void overlap_add_kernel(KernelContext& c, const OverlapSettings& settings, const simd::Epilogue& epilogue) {
  const Window& window = settings.window;
  const int64_t channels = c.output().dim(-1);
  const int64_t group_channels = channels / settings.groups;
  std::array<Cover*, kMaxSpatialRank> covers{};
  Position strides{};
  int64_t patch_stride = c.input().dim(-1);
  int64_t tap_stride = group_channels;
  for (int i = kMaxSpatialRank - 1; i >= 0; --i) {
    covers[i] = c.scratch<Cover>(window.axes[i].input);
    strides[i] = cover_axis(window.axes[i], patch_stride, tap_stride, covers[i]);
    patch_stride *= window.axes[i].output;
    tap_stride *= window.axes[i].kernel;
  }

  const auto* bias = c.optional_data<float>(1);
  const int64_t pixels = window.input_pixels();
  c.parallel_ranges(
      c.output().size() / channels, ceil_div(4096, channels), [&](int64_t begin, int64_t end, int) {
        float* first = c.output().data<float>() + begin * channels;
        for (int64_t pixel = begin; pixel < end; ++pixel) {
          const Position at = window.input_at(pixel % pixels);
          simd::PixelBox box{c.input().data<float>() + pixel / pixels * patch_stride, {}, strides};
          for (int i = 0; i < kMaxSpatialRank; ++i) {
            box.first += covers[i][at[i]].offset;
            box.counts[i] = covers[i][at[i]].count;
          }
          for (int64_t channel = 0; channel < channels; channel += group_channels, box.first += tap_stride)
            simd::sum_over_box(box, group_channels, 1, first + (pixel - begin) * channels + channel);
        }
        if (bias != nullptr) combine_by_channel(settings.add, first, bias, end - begin, channels, first);
        epilogue.finish.apply(first, end - begin, channels, channels);
      });
}

}  // namespace

WEFT_DECLARE_OP(overlapAdd) {
  transposed_window_attrs(op)
      .doc(
          "Adds up overlapping patches [batch, spatial..., group × tap × channel] into channels-last images, "
          "then adds the bias.")
      .input("patches", DType::kFloat32)
      .optional_input("bias", DType::kFloat32)
      .output("y", DType::kFloat32)
      .required_attr("kernel", AttrType::kInts)
      .attr("groups", 1)
      .shape(overlap_add_shape)
      .internal()
      .epilogue()
      .cpu<WithEpilogue<OverlapSettings, overlap_add_kernel>>();
}

}  // namespace weft
