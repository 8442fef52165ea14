// Walking rows of any length. A row ends with one vector that overlaps its neighbour, which costs less than a
// masked or scalar tail and touches nothing outside the row.

#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/core/loops/checkpoint.h"
#include "ops/simd/tile-inl.h"

#if defined(WEFT_SIMD_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_ROW_INL_H
#undef WEFT_SIMD_ROW_INL_H
#else
#define WEFT_SIMD_ROW_INL_H
#endif

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {

/// A long sum moves from float lanes to a double after this many elements.
inline constexpr int64_t kSumBlock = 1024;

/// The vector that ends where the row of n floats does. Lanes before the row's start are zero.
HWY_INLINE Vector load_last(const float* row, int64_t n) {
  if (n >= kLanes) return load(row + n - kLanes);
  std::array<float, kLanes> lanes{};
  std::copy_n(row, n, lanes.end() - n);
  return load(lanes.data());
}

HWY_INLINE void store_last(Vector value, float* row, int64_t n) {
  if (n >= kLanes) return store(value, row + n - kLanes);
  std::array<float, kLanes> lanes{};
  store(value, lanes.data());
  std::copy_n(lanes.end() - n, n, row);
}

/// Zeroes all but the last `count` lanes.
HWY_INLINE Vector keep_last(Vector value, int64_t count) {
  return hn::IfThenZeroElse(hn::FirstN(Tag(), kLanes - count), value);
}

HWY_INLINE float sum_of_lanes(Vector value) { return hn::GetLane(hn::SumOfLanes(Tag(), value)); }

/// Sets each vector of `y` to `compute(read)`, where `read(row)` loads the same place of any row, y included.
template <class Compute>
HWY_INLINE void fill_row(float* y, int64_t n, const Compute& compute) {
  const Vector last = compute([&](const float* row) HWY_ATTR { return load_last(row, n); });
  for (const auto [begin, end] : Stretches(n - kLanes)) {
    for (int64_t i = begin; i < end; i += kLanes)
      store(compute([&](const float* row) HWY_ATTR { return load(row + i); }), y + i);
  }
  store_last(last, y, n);
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#endif
