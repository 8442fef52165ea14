// The second half of a transposed convolution. The first is a convolution that gives each pixel its patch.

#include <algorithm>
#include <numeric>

#include "ops/conv/filters.h"
#include "ops/conv/images.h"
#include "ops/core/copy.h"
#include "ops/core/loops/vectorized.h"
#include "ops/pointwise/epilogue.h"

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

struct OverlapSettings {
  explicit OverlapSettings(const KernelContext& c)
      : window(make_transposed_window(c.attrs(), spatial_shape(c.input(), kChannelsLast),
                                      Shape(c.attrs().get_ints("kernel")),
                                      spatial_shape(c.output(), kChannelsLast))),
        groups(c.attrs().get_int("groups")) {}

  Window window;
  int64_t groups;
};

/// Adds one row of taps from one row of patches to the pixels from `begin` to `end` of an output row.
struct RowOverlap {
  void add_by_patch(const float* taps, float* y) const {
    for (int64_t patch = axis.windows_before(axis.kernel - 1, begin), last = axis.windows_before(0, end);
         patch < last; ++patch) {
      const int64_t start = axis.source(patch);
      const int64_t first = std::max(start, begin);
      const float* from = taps + patch * patch_floats + (first - start) * channels;
      float* to = y + first * channels;
      const int64_t count = (std::min(start + axis.kernel, end) - first) * channels;
      WEFT_LANES for (int64_t i = 0; i < count; ++i) to[i] += from[i];
    }
  }

  void add_by_tap(const float* taps, float* y) const {
    const int64_t step = axis.stride * channels;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t first = axis.windows_before(tap, begin);
      const int64_t patches = axis.windows_before(tap, end) - first;
      for (int64_t group = 0; patches > 0 && group * group_channels < channels; ++group) {
        const float* from = taps + first * patch_floats + group * group_floats + tap * group_channels;
        float* to = y + axis.source(first, tap) * channels + group * group_channels;
        for (int64_t patch = 0; patch < patches && group_channels >= 8; ++patch) {
          WEFT_LANES for (int64_t i = 0; i < group_channels; ++i) to[patch * step + i] +=
              from[patch * patch_floats + i];
        }
        for (int64_t i = 0; i < group_channels && group_channels < 8; ++i) {
          for (int64_t patch = 0; patch < patches; ++patch)
            to[patch * step + i] += from[patch * patch_floats + i];
        }
      }
    }
  }

  void add(const float* taps, float* y) const {
    const bool has_long_runs =
        group_channels == channels && axis.dilation == 1 && axis.kernel * channels >= 16;
    vectorized([=, *this] { has_long_runs ? add_by_patch(taps, y) : add_by_tap(taps, y); });
    checkpoint((end - begin) * channels * ceil_div(axis.kernel, axis.stride));
  }

  WindowAxis axis;
  int64_t channels;
  int64_t group_channels;
  int64_t group_floats;
  int64_t patch_floats;
  int64_t begin;
  int64_t end;
};

void overlap_add_kernel(KernelContext& c, const OverlapSettings& settings, const simd::Epilogue& epilogue) {
  constexpr int64_t kPieceFloats = 4096;
  const Window& window = settings.window;
  const WindowAxis& width = window.axes[2];
  const int64_t channels = c.output().dim(-1);
  const int64_t group_channels = channels / settings.groups;
  const int64_t patch_floats = c.input().dim(-1);
  const int64_t rows = window.input_pixels() / width.input;
  const int64_t piece = std::min(width.input, std::max<int64_t>(kPieceFloats / channels, 16));
  const int64_t pieces = ceil_div(width.input, piece);
  auto* biases = c.scratch<float>(piece * channels);
  const Tensor by_pixel(DType::kFloat32, {piece, channels}, biases);
  c.has_input(1) ? copy_elements(c.input(1).broadcast_to(by_pixel.shape()), by_pixel)
                 : void(std::fill_n(biases, piece * channels, 0.0F));
  c.parallel_ranges(
      c.output().dim(0) * rows * pieces, 4 * kPieceFloats / (piece * channels),
      [&](int64_t task, int64_t last, int) {
        for (; task < last; ++task) {
          const int64_t row = task / pieces;
          const int64_t begin = task % pieces * piece;
          const int64_t end = std::min(begin + piece, width.input);
          const RowOverlap overlap{
              width, channels, group_channels, window.taps() * group_channels, patch_floats, begin, end};
          float* y = c.output().data<float>() + row * width.input * channels;
          std::copy_n(biases, (end - begin) * channels, y + begin * channels);
          // A window of one column visits the rows of patches that reach this row.
          Window down = window;
          down.axes[2] = {};
          const float* image = c.input().data<float>() + row / rows * window.output_pixels() * patch_floats;
          down.for_each_reader(down.input_at(row % rows), [&](int64_t tap, int64_t patches) {
            overlap.add(image + patches * width.output * patch_floats + tap * width.kernel * group_channels,
                        y);
          });
          epilogue.activation.apply(y + begin * channels, end - begin, channels, channels);
        }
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
