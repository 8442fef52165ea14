#pragma once

#include <cstdint>

namespace weft::simd {

struct Normalization {
  bool centre = true;  ///< Whether the mean is taken out first.
  double epsilon = 0;
  /// Each is null, or one value per column, or else one for the whole row.
  const float* scale = nullptr;
  const float* bias = nullptr;
  bool per_column = true;
};

/// y = (x - mean) / sqrt(variance + epsilon) * scale + bias over one row of n > 0 floats, which may be in
/// place. The variance is taken about the mean, so a large mean costs no digits. Returns false, and writes
/// nothing, if a step on the way would leave the range of a float.
bool normalize_row(const Normalization& how, const float* x, float* y, int64_t n);

}  // namespace weft::simd
