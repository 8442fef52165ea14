// The epilogue of a GEMM of bytes: from exact sums to floats, or to bytes again.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/simd/activation.h"

namespace weft::simd {

/// The most rows and columns of sums that are finished at a time.
inline constexpr int64_t kIntegerBlock = 64;

/// Turns x into the byte clip(round(x), low, high) + zero_point. The bounds are whole numbers that keep it
/// within 0 to 255: signed bytes count from -128.
struct Levels {
  float low = 0;
  float high = 0;
  int32_t zero_point = 0;
};

struct Requantization {
  Levels levels{};
  bool is_signed = false;

  // With an addend, the result is instead sum_levels(own_factor·level + addend_factor·addend + offset), where
  // level is the first one's before its zero point.
  Levels sum_levels{};
  float own_factor = 0;
  float addend_factor = 0;
  float offset = 0;
  bool addend_is_signed = false;
};

/// Where sums go: as they are, as the floats activation(scale·sum + bias + residual), or as scale·sum + bias
/// requantised.
struct IntegerOutput {
  std::byte* y = nullptr;
  int64_t stride = 0;             ///< In elements, and also that of the residual and of the addend.
  const float* scales = nullptr;  ///< One for each column. If null, y is int32.
  const float* bias = nullptr;    ///< One for each column, or null.
  const float* residual = nullptr;
  Activation activation{};
  const Requantization* requantization = nullptr;  ///< If not null, y is bytes.
  const uint8_t* addend = nullptr;

  [[nodiscard]] IntegerOutput from(int64_t row, int64_t column) const {
    IntegerOutput part = *this;
    const int64_t offset = row * stride + column;
    part.y += requantization != nullptr ? offset : 4 * offset;
    if (scales != nullptr) part.scales += column;
    if (bias != nullptr) part.bias += column;
    if (residual != nullptr) part.residual += offset;
    if (addend != nullptr) part.addend += offset;
    return part;
  }
};

/// Of sums[row·kIntegerBlock + column] + offsets[column]. Both hold whole vectors.
void store_integer_sums(const int32_t* sums, const int32_t* offsets, int64_t rows, int64_t columns,
                        const IntegerOutput& output);

}  // namespace weft::simd
