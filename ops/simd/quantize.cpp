#include "ops/simd/quantize.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/quantize.cpp"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {

using tile::kLanes;
using tile::load;
using tile::splat;
using tile::Tag;
using tile::Vector;

// Min and Max give their second operand if the first is a NaN, on both x86 and AArch64.

void quantize(const float* x, float scale, float zero_point, bool is_signed, uint8_t* y, int64_t n) {
  const hn::RebindToSigned<Tag> ints;
  const hn::Rebind<uint8_t, Tag> bytes;
  const float unsigned_point = zero_point + (is_signed ? 128.0F : 0);
  const auto quantize_vector = [=](const float* from, uint8_t* to) HWY_ATTR {
    const Vector level =
        hn::Min(hn::Max(load(from) / splat(scale), splat(-unsigned_point)), splat(255 - unsigned_point));
    const auto code = hn::NearestInt(level) + hn::Set(ints, static_cast<int32_t>(unsigned_point));
    hn::StoreU(
        hn::U8FromU32(hn::BitCast(hn::RebindToUnsigned<Tag>(), code)) ^ hn::Set(bytes, is_signed ? 0x80 : 0),
        bytes, to);
  };
  int64_t i = 0;
  for (; i + kLanes <= n; i += kLanes) quantize_vector(x + i, y + i);
  if (i == n) return;
  std::array<float, kLanes> last{};
  std::array<uint8_t, kLanes> codes{};
  std::copy(x + i, x + n, last.data());
  quantize_vector(last.data(), codes.data());
  std::copy_n(codes.data(), n - i, y + i);
}

void widen_range(const float* x, int64_t n, float& low, float& high) {
  Vector lows = splat(low);
  Vector highs = splat(high);
  int64_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    lows = hn::Min(load(x + i), lows);
    highs = hn::Max(load(x + i), highs);
  }
  low = hn::GetLane(hn::MinOfLanes(Tag(), lows));
  high = hn::GetLane(hn::MaxOfLanes(Tag(), highs));
  for (; i < n; ++i) {
    low = std::min(low, x[i]);
    high = std::max(high, x[i]);
  }
}

}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

void quantize(const float* x, float scale, float zero_point, bool is_signed, uint8_t* y, int64_t n) {
  WEFT_SIMD_DISPATCH(quantize)(x, scale, zero_point, is_signed, y, n);
}

void widen_range(const float* x, int64_t n, float& low, float& high) {
  WEFT_SIMD_DISPATCH(widen_range)(x, n, low, high);
}

}  // namespace weft::simd
#endif
