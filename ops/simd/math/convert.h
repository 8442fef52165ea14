// The commonest conversions of element types. Each does as many of the n elements as it has vectors for,
// which may be none, and returns their number. The results are those of `convert` in
// ops/elementwise/convert.h.
#pragma once

#include <cstdint>

#include "ops/core/tensor/scalars.h"

namespace weft::simd {

int64_t convert_whole_vectors(const bool* from, float* to, int64_t n);
int64_t convert_whole_vectors(const int8_t* from, float* to, int64_t n);
int64_t convert_whole_vectors(const uint8_t* from, float* to, int64_t n);
int64_t convert_whole_vectors(const int16_t* from, float* to, int64_t n);
int64_t convert_whole_vectors(const int32_t* from, float* to, int64_t n);
int64_t convert_whole_vectors(const BFloat16* from, float* to, int64_t n);
int64_t convert_whole_vectors(const Float16* from, float* to, int64_t n);
int64_t convert_whole_vectors(const float* from, int32_t* to, int64_t n);
int64_t convert_whole_vectors(const float* from, BFloat16* to, int64_t n);
int64_t convert_whole_vectors(const float* from, Float16* to, int64_t n);

}  // namespace weft::simd
