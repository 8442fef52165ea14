// Arithmetic on sizes, which come from files and may be anything.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace weft {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("the size ", a, " + ", b, " does not fit in 64 bits");
  return sum;
}

inline int64_t checked_sub(int64_t a, int64_t b) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) fail("the size ", a, " - ", b, " does not fit in 64 bits");
  return difference;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("the size ", a, " * ", b, " does not fit in 64 bits");
  return product;
}

/// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace weft
