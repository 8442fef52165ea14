// Which elements make each sample of `gridSample`, on any device.
#pragma once

#include <cmath>

#include "ops/vision/resize_axis.h"

namespace weft {

template <class Real>
class GridSampler {
 public:
  struct Tap {
    int64_t offset;
    Real weight;
  };
  static constexpr int kMostAxisTaps = 4;

  GridSampler(const Attributes& attrs, const Shape& image)
      : image_(image),
        width_(attrs.get_string("mode") == "nearest"  ? 1
               : attrs.get_string("mode") == "linear" ? 2
                                                      : kMostAxisTaps),
        pads_zeros_(attrs.get_string("padding") == "zeros" || element_count(image) == 0),
        reflects_(attrs.get_string("padding") == "reflection"),
        aligns_corners_(attrs.get_bool("alignCorners")) {}

  constexpr const Shape& image() const { return image_; }
  int64_t most_taps() const { return element_count(Shape::filled(image_.size(), width_)); }

  /// The taps along one axis, and their number. The coordinates of `point` are innermost first.
  template <class T>
  WEFT_HOST_DEVICE int axis_taps(const T* point, int axis, Tap* taps) const {
    const int64_t size = image_[axis];
    Real x = to_pixels(point[image_.size() - 1 - axis], size);
    if (std::isnan(x)) {
      taps[0] = {0, x};
      return size > 0 ? 1 : 0;
    }
    x = clamped(width_ == 4 ? x : padded(x, size), -0x1p50F, 0x1p50F);
    const Real first = width_ == 1 ? std::nearbyint(x) : std::floor(x) - (width_ == 4 ? 1.0F : 0.0F);
    int count = 0;
    for (int i = 0; i < width_; ++i) {
      const Real near = first + static_cast<Real>(i);
      const Real distance = std::abs(x - first - static_cast<Real>(i));
      const Real weight = width_ == 1 ? 1 : width_ == 2 ? 1 - distance : cubic_weight<Real>(distance, -0.75F);
      const auto position = static_cast<int64_t>(width_ == 4 ? padded(near, size) : near);
      if (position >= 0 && position < size && weight != 0) taps[count++] = {position, weight};
    }
    return count;
  }

 private:
  static constexpr Real clamped(Real x, Real low, Real high) { return x < low ? low : high < x ? high : x; }

  // In the grid's own precision, where a point that was meant to lie halfway between two pixels does.
  template <class T>
  WEFT_HOST_DEVICE Real to_pixels(T coordinate, int64_t size) const {
    const auto length = static_cast<T>(size);
    return aligns_corners_ ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
  }

  // Where the padding takes position `x` from, which with zeros may be outside.
  WEFT_HOST_DEVICE Real padded(Real x, int64_t size) const {
    if (pads_zeros_) return x;
    const auto last = static_cast<Real>(size - 1);
    const Real low = aligns_corners_ ? 0 : -0.5F;
    const Real span = last - 2 * low;
    if (reflects_ && span > 0 && std::isfinite(x) && (x < 0 || x > last))
      x = low + span - std::abs(std::fmod(std::abs(x - low), 2 * span) - span);
    return clamped(x, 0, last);
  }

  Shape image_;
  int width_;
  bool pads_zeros_;
  bool reflects_;
  bool aligns_corners_;
};

}  // namespace weft
