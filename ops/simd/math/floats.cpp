#include "ops/simd/math/floats.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/core/loops/checkpoint.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/math/floats.cpp"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {

float peak_magnitude(const float* x, int64_t count) {
  // The bits of magnitudes are in the order of their values, with NaNs last.
  const hn::RebindToSigned<Tag> ints;
  auto bits = hn::Zero(ints);
  const int64_t whole = count / kLanes * kLanes;
  for (const auto [begin, end] : Stretches(whole)) {
    for (int64_t i = begin; i < end; i += kLanes)
      bits = hn::Max(bits, hn::BitCast(ints, hn::Abs(load(x + i))));
  }
  float peak = hn::GetLane(hn::BitCast(Tag(), hn::MaxOfLanes(ints, bits)));
  for (int64_t i = whole; i < count && !std::isnan(peak); ++i) peak = std::max(std::abs(x[i]), peak);
  return std::isnan(peak) ? kInfinity : peak;
}

void flush_subnormals(float* x, int64_t count) {
  constexpr float kLeastNormal = std::numeric_limits<float>::min();
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Vector value = load(x + i);
    store(hn::IfThenZeroElse(hn::Lt(hn::Abs(value), splat(kLeastNormal)), value), x + i);
  }
  for (; i < count; ++i) x[i] = std::abs(x[i]) < kLeastNormal ? 0 : x[i];
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

float peak_magnitude(const float* x, int64_t count) {
  return WEFT_SIMD_DISPATCH(tile::peak_magnitude)(x, count);
}

void flush_subnormals(float* x, int64_t count) { WEFT_SIMD_DISPATCH(tile::flush_subnormals)(x, count); }

}  // namespace weft::simd
#endif
