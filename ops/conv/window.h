// The geometry that convolutions and pools share: a window sliding over one to three spatial axes.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "ops/core/op.h"
#include "ops/simd/conv/window_axis.h"

namespace weft {

using simd::WindowAxis;

constexpr int kMaxSpatialRank = 3;
using Position = std::array<int64_t, kMaxSpatialRank>;

/// [batch, channels, spatial...], or [batch, spatial..., channels].
enum class Layout : uint8_t { kChannelsFirst, kChannelsLast };
using enum Layout;

/// A window with its padding resolved. One over fewer than three axes has trivial axes in front.
struct Window {
  std::array<WindowAxis, kMaxSpatialRank> axes;

  constexpr int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  constexpr int64_t input_pixels() const { return axes[0].input * axes[1].input * axes[2].input; }
  constexpr int64_t output_pixels() const { return axes[0].output * axes[1].output * axes[2].output; }
  bool padded() const;
  bool operator==(const Window&) const = default;

  /// The coordinates of a tap, or of an input or output pixel, from its row-major index.
  constexpr Position tap_at(int64_t index) const { return unravel(index, axes[1].kernel, axes[2].kernel); }
  constexpr Position input_at(int64_t index) const { return unravel(index, axes[1].input, axes[2].input); }
  constexpr Position output_at(int64_t index) const { return unravel(index, axes[1].output, axes[2].output); }

  /// Calls `visit(tap, pixel)` with the row-major indices of the taps of one window that fall in the input.
  template <class Visit>
  constexpr void for_each_tap(const Position& output, const Visit& visit) const {
    const auto& [depth, height, width] = axes;
    for (int64_t i = depth.first_tap(output[0]); i < depth.end_tap(output[0]); ++i) {
      for (int64_t j = height.first_tap(output[1]); j < height.end_tap(output[1]); ++j) {
        const int64_t row = depth.source(output[0], i) * height.input + height.source(output[1], j);
        for (int64_t k = width.first_tap(output[2]); k < width.end_tap(output[2]); ++k)
          visit((i * height.kernel + j) * width.kernel + k, row * width.input + width.source(output[2], k));
      }
    }
  }

  /// Calls `visit(tap, pixel)` with the row-major indices of each output whose window has a tap on this
  /// input.
  template <class Visit>
  constexpr void for_each_reader(const Position& input, const Visit& visit) const {
    const auto& [depth, height, width] = axes;
    for (int64_t i = 0; i < depth.kernel; ++i) {
      const int64_t plane = depth.reader(input[0], i);
      for (int64_t j = 0; j < height.kernel && plane >= 0; ++j) {
        const int64_t row = height.reader(input[1], j);
        for (int64_t k = 0; k < width.kernel && row >= 0; ++k) {
          if (const int64_t column = width.reader(input[2], k); column >= 0)
            visit((i * height.kernel + j) * width.kernel + k,
                  (plane * height.output + row) * width.output + column);
        }
      }
    }
  }

 private:
  static constexpr Position unravel(int64_t index, int64_t rows, int64_t columns) {
    return {index / columns / rows, index / columns % rows, index % columns};
  }
};

/// Declares the attributes `strides`, `pads`, `dilations` and `autoPad`.
OpBuilder& window_attrs(OpBuilder& op);
/// The same, and `outputPadding` and `outputShape`.
OpBuilder& transposed_window_attrs(OpBuilder& op);

/// The shape of a batch of images, taken apart.
struct ImageDims {
  /// Fails, naming the input, unless it has one to three spatial axes.
  static ImageDims of(const ShapeContext& c, int input, Layout layout);
  Dims joined(Layout layout) const;

  Dim batch;
  Dim channels;
  Dims spatial;
};

Shape spatial_shape(const Tensor& images, Layout layout);

/// One of `rank` spatial axes as the attributes give it, without sizes.
WindowAxis given_axis(const Attributes& attrs, int axis, int rank, int64_t kernel);

/// Checks the window's attributes, and gives the spatial shape of the output. A pool, which has `ceilMode`,
/// may be shorter than a window and give nothing.
Dims windowed_dims(const Attributes& attrs, const Dims& input, const Dims& kernel);
/// The window between two spatial shapes that windowed_dims() has related.
Window make_window(const Attributes& attrs, const Shape& input, const Shape& kernel, const Shape& output);
/// The window from a kernel's first input to its first output.
Window make_window(const KernelContext& c, Layout layout, const Shape& kernel);

/// The window of a `col2im`, which slides over its output.
Window col2im_window(const Attributes& attrs);

/// windowed_dims and make_window for a transposed convolution, which also reads `outputPadding` and
/// `outputShape`. The window is that of the convolution it transposes: its *input* is the op's output.
Dims transposed_dims(const Attributes& attrs, const Dims& input, const Dims& kernel);
Window make_transposed_window(const Attributes& attrs, const Shape& input, const Shape& kernel,
                              const Shape& output);

}  // namespace weft
