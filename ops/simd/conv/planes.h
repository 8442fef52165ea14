// Filtering with vectors that run along space, for convolutions with too few channels to fill one.
#pragma once

#include <cstdint>
#include <span>

#include "ops/simd/activation.h"

namespace weft::simd {

/// Positions are computed this many at a time, so that both the input and the results need padding beyond the
/// last.
inline constexpr int64_t kPlaneStep = 128;

/// results[o][i] = clip(bias[o] + Σ weights[t][o] · input[offsets[t] + i])
struct PlaneFilter {
  const float* input;
  std::span<const int64_t> offsets;
  const float* weights;
  const float* bias;  ///< Or null.
  int64_t outputs;
  int64_t positions;
  float* results;
  int64_t result_stride;
  Activation clip;
};

void filter_planes(const PlaneFilter& filter);

}  // namespace weft::simd
