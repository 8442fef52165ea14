#pragma once

#include <cstdint>

namespace weft::simd {

/// Writes a[0], b[0], a[1], b[1], ... for `count` elements of each.
void interleave(const float* a, const float* b, int64_t count, float* result);

}  // namespace weft::simd
