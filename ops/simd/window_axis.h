#pragma once

#include <cstdint>

namespace weft::simd {

/// How a window slides along one axis.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  /// The distance from a window's first tap to just past its last.
  [[nodiscard]] int64_t extent() const { return (kernel - 1) * dilation + 1; }
  /// Where in the input a tap of the window for output `position` falls. It may be in the padding.
  [[nodiscard]] int64_t source(int64_t position, int64_t tap = 0) const {
    return position * stride - pad_before + tap * dilation;
  }
  /// How many of that window's taps fall before the input position `limit`.
  [[nodiscard]] int64_t taps_before(int64_t position, int64_t limit) const {
    const int64_t distance = limit - source(position);
    if (distance <= 0) return 0;
    return distance >= extent() ? kernel : (distance + dilation - 1) / dilation;
  }
  /// The taps from `first_tap` up to `end_tap` fall inside the input.
  [[nodiscard]] int64_t first_tap(int64_t position) const { return taps_before(position, 0); }
  [[nodiscard]] int64_t end_tap(int64_t position) const { return taps_before(position, input); }
};

}  // namespace weft::simd
