// The micro-kernels behind WeightKernel.
#pragma once

#include "ops/simd/gemm/weights.h"

namespace weft::simd {

/// Writes the rows [first_row, first_row + rows) of so many panels as float32 panels.
void widen_weights(const WeightLayout& layout, const std::byte* panels, int64_t panel_count,
                   int64_t first_row, int64_t rows, float* floats);

/// For a few rows, which wait for memory.
void multiply_halves(const Gemm& problem, const WeightLayout& layout, const std::byte* panels);

/// One digit of one block of a row. Its int8 elements follow.
struct DigitBlock {
  float scale;
  float sum;      ///< Of the elements.
  int32_t start;  ///< What the offset of the codes adds to each sum of products, negated.
};

/// A row becomes `digits` rows, 1 or 3, of these bytes each.
int64_t digit_row_bytes(const WeightLayout& layout);
void encode_digits(const float* row, const WeightLayout& layout, int digits, std::byte* encoded);
void multiply_codes(const Gemm& problem, const WeightLayout& layout, const std::byte* panels, int digits,
                    const std::byte* encoded);

}  // namespace weft::simd
