// Arrays of 8-bit integers that have one scale and zero point: to and from floats, and ops on the codes
// themselves.
#pragma once

#include <array>
#include <cstdint>

#include "ops/simd/conv/pool.h"

namespace weft::simd {

/// y = round(x / scale) + zero_point, clipped to the range of int8 or uint8. A NaN gives the lowest value.
void quantize(const float* x, float scale, float zero_point, bool is_signed, uint8_t* y, int64_t n);

/// y = (x - zero_point)·scale.
void dequantize(const uint8_t* x, bool is_signed, float scale, float zero_point, float* y, int64_t n);

/// y = table[x]. y may be x.
void look_up(const std::array<uint8_t, 256>& table, const uint8_t* x, uint8_t* y, int64_t n);

/// The largest byte of each channel, or the lowest of all in an empty box.
void max_over_box(const PixelBoxOf<uint8_t>& box, int64_t channels, bool is_signed, uint8_t* result);

/// Widens the range from `low` to `high` until it holds every element that is not a NaN.
void widen_range(const float* x, int64_t n, float& low, float& high);

}  // namespace weft::simd
