#pragma once

#include <cmath>

#include "ops/elementwise/arithmetic.h"

namespace weft {

/// One element of `interp`, on any device.
template <class T>
WEFT_HOST_DEVICE T interpolate(T x, const T* points, const T* values, int64_t count) {
  if (std::isnan(x)) return x;
  const int64_t right = first_above(points, count, x);
  if (right == 0) return values[0];
  const int64_t left = right - 1;
  if (right == count || x == points[left] || values[left] == values[right]) return values[left];
  if (std::isinf(points[left])) return values[right];
  const double share = (double{x} - points[left]) / (double{points[right]} - points[left]);
  return static_cast<T>((1 - share) * values[left] + share * values[right]);
}

}  // namespace weft
