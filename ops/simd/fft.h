// Complex Fourier transforms of the columns of a matrix that is one vector wide, by Stockham's method.
#pragma once

#include <cstdint>
#include <span>

#include "ops/core/scalars.h"

namespace weft::simd {

template <class Real>
struct ColumnTransform {
  int64_t n;
  bool inverse;
  /// Each is 2, 3, 4, 5, 7 or 8.
  std::span<const int> radices;
  /// For each radix r in turn, with m the product of those after it: ω^(p·k) of order r·m, as [p < m][0 < k <
  /// r].
  const Complex<Real>* twiddles;
};

template <class Real>
struct ColumnOperands {
  const Complex<Real>* x;
  int64_t x_stride;
  /// It may be x.
  Complex<Real>* y;
  int64_t y_stride;
  /// Two aligned matrices of n vectors. x and y may be the second.
  Complex<Real>* buffers;
  /// If not null, n vectors that the results are multiplied by.
  const Complex<Real>* factors = nullptr;
};

void transform_columns(const ColumnTransform<float>& transform, const ColumnOperands<float>& operands);
void transform_columns(const ColumnTransform<double>& transform, const ColumnOperands<double>& operands);

}  // namespace weft::simd
