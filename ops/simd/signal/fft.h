// Complex Fourier transforms of the columns of matrices, by Stockham's method. Each vector lane has a column.
#pragma once

#include <cstdint>
#include <span>

#include "ops/core/tensor/scalars.h"

namespace weft::simd {

constexpr int64_t kTallestColumn = 375;

/// Its rows or its columns are contiguous.
struct MatrixStrides {
  int64_t row;
  int64_t column;
};

template <class Real>
struct ColumnTransform {
  int64_t rows;
  int64_t columns;
  MatrixStrides from;
  MatrixStrides to;
  /// Their product is `rows`. Each is 2, 3, 4, 5, 7, 8 or 16.
  std::span<const int> radices;
  /// For each radix r in turn, with m the product of those after it: ω^(p·k) of order r·m, for p < m and
  /// 0 < k < r.
  const Complex<Real>* twiddles;
  /// If not null, what the results are multiplied by: [vector of columns][row][lane].
  const Complex<Real>* factors;
};

/// For each of `count` dense matrices, the first step reads x and writes y. Any other works on y in place.
void transform_columns(std::span<const ColumnTransform<float>> steps, bool inverse, const Complex<float>* x,
                       Complex<float>* y, int64_t count);
void transform_columns(std::span<const ColumnTransform<double>> steps, bool inverse, const Complex<double>* x,
                       Complex<double>* y, int64_t count);

}  // namespace weft::simd
