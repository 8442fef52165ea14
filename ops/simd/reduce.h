// Folds each column of a float matrix into one number. Each function returns false, and does nothing, unless
// the matrix is contiguous in one direction for at least a vector's length.
#pragma once

#include <cstdint>

namespace weft::simd {

struct Columns {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

/// Adds each column to its total. Every addition is in double precision.
bool add_columns(const Columns& x, double* totals);

/// Raises each bound to its column's largest element, or lowers it to the smallest. A NaN makes it a NaN.
bool raise_to_columns(const Columns& x, float* bounds);
bool lower_to_columns(const Columns& x, float* bounds);

}  // namespace weft::simd
