// Scans of float32 arrays for the values that tuned kernels cannot take.
#pragma once

#include <cstdint>

namespace weft::simd {

/// The largest magnitude, or an infinity if there is one or a NaN.
float peak_magnitude(const float* x, int64_t count);

/// Makes subnormal values zero. Some processors take a hundred times as long to multiply by one.
void flush_subnormals(float* x, int64_t count);

}  // namespace weft::simd
