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

  bool operator==(const WindowAxis&) const = default;

  /// The distance from a window's first tap to just past its last.
  [[nodiscard]] constexpr int64_t extent() const { return (kernel - 1) * dilation + 1; }
  /// Where in the input a tap of the window for output `position` falls. It may be in the padding.
  [[nodiscard]] constexpr int64_t source(int64_t position, int64_t tap = 0) const {
    return position * stride - pad_before + tap * dilation;
  }
  /// How many of that window's taps fall before the input position `limit`.
  [[nodiscard]] constexpr int64_t taps_before(int64_t position, int64_t limit) const {
    const int64_t distance = limit - source(position);
    if (distance <= 0) return 0;
    return distance >= extent() ? kernel : (distance + dilation - 1) / dilation;
  }
  /// The taps from `first_tap` up to `end_tap` fall inside the input.
  [[nodiscard]] constexpr int64_t first_tap(int64_t position) const { return taps_before(position, 0); }
  [[nodiscard]] constexpr int64_t end_tap(int64_t position) const { return taps_before(position, input); }
  /// How many windows have this tap before the input position `limit`.
  [[nodiscard]] constexpr int64_t windows_before(int64_t tap, int64_t limit) const {
    const int64_t distance = limit - source(0, tap);
    return distance <= 0 ? 0 : distance > (output - 1) * stride ? output : (distance + stride - 1) / stride;
  }
  /// The output whose window has this tap on input `position`, or -1.
  [[nodiscard]] constexpr int64_t reader(int64_t position, int64_t tap) const {
    const int64_t start = position + pad_before - tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < output ? start / stride : -1;
  }
};

}  // namespace weft::simd
