#pragma once

#include <array>
#include <cstdint>

namespace weft::simd {

/// A block of pixels in a channels-last image of up to three dimensions.
template <class T>
struct PixelBoxOf {
  const T* first = nullptr;
  std::array<int64_t, 3> counts{1, 1, 1};
  std::array<int64_t, 3> strides{};
};
using PixelBox = PixelBoxOf<float>;

/// The largest value of each channel: NaN if there is one, and -∞ in an empty box.
void max_over_box(const PixelBox& box, int64_t channels, float* result);

/// The sum of each channel, times `scale`. That of a large box is taken pairwise. A channel's bits do not
/// depend on where the call starts.
void sum_over_box(const PixelBox& box, int64_t channels, float scale, float* result);

}  // namespace weft::simd
