// The geometry of pooling regions of interest, on any device.
#pragma once

#include <cmath>

#include "ops/core/kernel_context.h"

namespace weft::roi {

/// Along one side of one region. A region that needs more is far larger than any image.
constexpr int64_t kMostSamples = int64_t{1} << 16;
constexpr float kFarthestCorner = 0x1p40F;

/// A position between two pixels of an axis. Both weights are 0 outside the image.
template <class T>
struct Sample {
  int64_t low = 0;
  int64_t high = 0;
  T low_weight = 0;
  T high_weight = 0;
};

/// One side of a region, cut into bins of evenly spaced samples.
template <class T>
struct Side {
  WEFT_HOST_DEVICE bool fits() const { return per_bin <= kMostSamples / bins; }

  WEFT_HOST_DEVICE Sample<T> sample(int64_t bin, int64_t i) const {
    T position = start + static_cast<T>(bin) * bin_length +
                 (static_cast<T>(i) + T{0.5}) * bin_length / static_cast<T>(per_bin);
    if (position < -1 || position > static_cast<T>(pixels)) return {};
    position = position < 0 ? 0 : position;
    const auto low = static_cast<int64_t>(position);
    if (low >= pixels - 1) return {pixels - 1, pixels - 1, 1, 0};
    const T fraction = position - static_cast<T>(low);
    return {low, low + 1, 1 - fraction, fraction};
  }

  int64_t pixels;
  int64_t bins;
  int64_t per_bin;
  T start;
  T bin_length;
};

struct Span {
  int64_t first;
  int64_t end;
};

struct Patch {
  /// 0 if it is empty.
  template <class T>
  WEFT_HOST_DEVICE T largest(const T* plane) const {
    if (rows.first >= rows.end || columns.first >= columns.end) return 0;
    T result = plane[rows.first * width + columns.first];
    for (int64_t i = rows.first; i < rows.end; ++i) {
      for (int64_t j = columns.first; j < columns.end; ++j)
        result = result < plane[i * width + j] ? plane[i * width + j] : result;
    }
    return result;
  }

  Span rows;
  Span columns;
  int64_t width;  ///< Of the image.
};

/// The boxes of a `roiAlign` or a `roiPool`. Side 0 is the height, and 1 the width.
template <class T>
class Boxes {
 public:
  explicit Boxes(const KernelContext& c)
      : corners_(c.input(1).data<T>()),
        scale_(static_cast<T>(c.attrs().get_float("scale"))),
        pixels_{c.input().dim(2), c.input().dim(3)},
        bins_{c.output().dim(2), c.output().dim(3)},
        samples_(c.attrs().has("samples") ? c.attrs().get_int("samples") : 0),
        aligned_(c.attrs().has("aligned") && c.attrs().get_bool("aligned")) {}

  /// Left, top, right or bottom, in pixels.
  WEFT_HOST_DEVICE T corner(int64_t box, int i) const { return corners_[box * 4 + i] * scale_; }
  WEFT_HOST_DEVICE bool is_position(int64_t box, int i) const {
    return std::abs(corner(box, i)) < kFarthestCorner;
  }

  WEFT_HOST_DEVICE Side<T> side(int64_t box, int side) const {
    const T shift = aligned_ ? 0.5F : 0;
    const T start = corner(box, 1 - side) - shift;
    const T length = corner(box, 3 - side) - shift - start;
    const T bin_length = (aligned_ || length > 1 ? length : 1) / static_cast<T>(bins_[side]);
    const int64_t per_bin = samples_ > 0     ? samples_
                            : bin_length > 0 ? static_cast<int64_t>(std::ceil(bin_length))
                                             : 0;
    return {pixels_[side], bins_[side], per_bin, start, bin_length};
  }

  /// One bin of a box whose corners are rounded and both included.
  WEFT_HOST_DEVICE Patch whole_pixels(int64_t box, int64_t row, int64_t column) const {
    return {span_of(box, 0, row), span_of(box, 1, column), pixels_[1]};
  }

 private:
  WEFT_HOST_DEVICE Span span_of(int64_t box, int side, int64_t bin) const {
    const int64_t start = std::llround(corner(box, 1 - side));
    const int64_t last = std::llround(corner(box, 3 - side));
    const int64_t length = last > start ? last - start + 1 : 1;
    const int64_t bins = bins_[side];
    // index·length / bins, in parts that cannot overflow.
    const auto edge = [&](int64_t index, int64_t rounding) {
      const int64_t at = start + index * (length / bins) + (index * (length % bins) + rounding) / bins;
      return at < 0 ? 0 : at > pixels_[side] ? pixels_[side] : at;
    };
    return {edge(bin, 0), edge(bin + 1, bins - 1)};
  }

  const T* corners_;
  T scale_;
  int64_t pixels_[2];
  int64_t bins_[2];
  int64_t samples_;
  bool aligned_;
};

/// Pools the bilinear samples of a bin. ONNX's maximum is over the four weighted corners of each, not over
/// their sums.
template <class Total>
class Bin {
 public:
  WEFT_HOST_DEVICE explicit Bin(bool maximum) : maximum_(maximum), total_(maximum ? -INFINITY : 0) {}

  template <class T>
  WEFT_HOST_DEVICE void add(const T* plane, int64_t width, const Sample<T>& row, const Sample<T>& column) {
    const T a = row.low_weight * column.low_weight * plane[row.low * width + column.low];
    const T b = row.low_weight * column.high_weight * plane[row.low * width + column.high];
    const T c = row.high_weight * column.low_weight * plane[row.high * width + column.low];
    const T d = row.high_weight * column.high_weight * plane[row.high * width + column.high];
    const auto larger = [](Total x, Total y) { return x < y ? y : x; };
    total_ = maximum_ ? larger(larger(larger(larger(total_, a), b), c), d) : total_ + ((a + b) + (c + d));
  }

  WEFT_HOST_DEVICE Total result(int64_t samples) const {
    return samples == 0 ? 0 : maximum_ ? total_ : total_ / static_cast<Total>(samples);
  }

 private:
  bool maximum_;
  Total total_;
};

}  // namespace weft::roi
