// Single-threaded float32 softmax. Every function may work in place.
#pragma once

#include <cstdint>

namespace weft::simd {

/// Softmax, or its logarithm, of each of `rows` consecutive rows of n > 0 floats.
void softmax_rows(const float* x, float* y, int64_t rows, int64_t n, bool logarithm);

/// The same for each column of an n×columns matrix whose rows are `stride` floats apart.
void softmax_columns(const float* x, float* y, int64_t n, int64_t columns, int64_t stride, bool logarithm);

struct RowSummary {
  float peak;  ///< The largest element, before; or the lowest finite number.
  float sum;   ///< Of the elements, after. NaN if the row held a NaN, or plus infinity.
};

/// The first half of a softmax: replaces each of a row's n > 0 elements x by exp(x - peak). A row that
/// is all minus infinity becomes zeros.
void exponentiate_rows(float* x, int64_t rows, int64_t n, int64_t stride, RowSummary* summaries);

/// The second half, which may wait until after a linear map: divides each row by its sum.
void divide_rows(float* x, int64_t rows, int64_t n, int64_t stride, const RowSummary* summaries);

}  // namespace weft::simd
