#include "ops/simd/signal/interleave.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/signal/interleave.cpp"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {

void interleave(const float* a, const float* b, int64_t count, float* result) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreInterleaved2(load(a + i), load(b + i), Tag(), result + 2 * i);
  for (; i < count; ++i) {
    result[2 * i] = a[i];
    result[2 * i + 1] = b[i];
  }
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

void interleave(const float* a, const float* b, int64_t count, float* result) {
  WEFT_SIMD_DISPATCH(tile::interleave)(a, b, count, result);
}

}  // namespace weft::simd
#endif
