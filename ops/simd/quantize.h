// Between floats and 8-bit integers, with one scale and zero point for the whole array.
#pragma once

#include <cstdint>

namespace weft::simd {

/// y = round(x / scale) + zero_point, clipped to the range of int8 or uint8. A NaN gives the lowest value.
void quantize(const float* x, float scale, float zero_point, bool is_signed, uint8_t* y, int64_t n);

/// Widens the range from `low` to `high` until it holds every element that is not a NaN.
void widen_range(const float* x, int64_t n, float& low, float& high);

}  // namespace weft::simd
