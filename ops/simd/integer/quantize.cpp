#include "ops/simd/integer/quantize.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/integer/quantize.cpp"
#include "ops/simd/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::bytes {

using tile::load;
using tile::splat;

void quantize(const float* x, float scale, float zero_point, bool is_signed, uint8_t* y, int64_t n) {
  const hn::Rebind<uint8_t, Tag> narrow;
  const float unsigned_point = zero_point + (is_signed ? 128.0F : 0);
  const Levels levels{-unsigned_point, 255 - unsigned_point, static_cast<int32_t>(unsigned_point)};
  for (int64_t i = 0; i < n; i += kLanes) {
    const int64_t count = std::min(kLanes, n - i);
    const Vector code = nearest(clipped(load_first(tile::Tag(), x + i, count) / splat(scale), levels)) +
                        hn::Set(Tag(), levels.zero_point);
    store_first(
        hn::U8FromU32(hn::BitCast(hn::RebindToUnsigned<Tag>(), code)) ^ hn::Set(narrow, is_signed ? 0x80 : 0),
        narrow, y + i, count);
  }
}

void dequantize(const uint8_t* x, bool is_signed, float scale, float zero_point, float* y, int64_t n) {
  const hn::Rebind<uint8_t, Tag> narrow;
  const Floats unsigned_point = splat(zero_point + (is_signed ? 128.0F : 0));
  for (int64_t i = 0; i < n; i += kLanes) {
    const int64_t count = std::min(kLanes, n - i);
    const Vector code =
        hn::PromoteTo(Tag(), load_first(narrow, x + i, count) ^ hn::Set(narrow, is_signed ? 0x80 : 0));
    store_first((hn::ConvertTo(tile::Tag(), code) - unsigned_point) * splat(scale), tile::Tag(), y + i,
                count);
  }
}

#if HWY_TARGET == HWY_AVX3
/// In assembly, because the intrinsic would need a target of its own.
void look_up_by_permuting(const std::array<uint8_t, 256>& table, const uint8_t* x, uint8_t* y, int64_t n) {
  const auto from_half = [&](Bytes codes, const uint8_t* half) HWY_ATTR {
    asm("vpermi2b %2, %1, %0"
        : "+v"(codes.raw)
        : "v"(hn::LoadU(ByteTag(), half).raw), "v"(hn::LoadU(ByteTag(), half + kBytes).raw));
    return codes;
  };
  for (int64_t i = 0; i < n; i += kBytes) {
    const int64_t count = std::min(kBytes, n - i);
    const Bytes codes = load_first(ByteTag(), x + i, count);
    const auto is_high = hn::TestBit(codes, hn::Set(ByteTag(), 0x80));
    store_first(hn::IfThenElse(is_high, from_half(codes, &table[128]), from_half(codes, table.data())),
                ByteTag(), y + i, count);
  }
}
#endif

void look_up(const std::array<uint8_t, 256>& table, const uint8_t* x, uint8_t* y, int64_t n) {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vbmi")) return look_up_by_permuting(table, x, y, n);
#endif
  int64_t i = 0;
  // Sixteen shuffles for each vector, which narrow ones do not repay.
  for (; kBytes > 16 && i + kBytes <= n; i += kBytes) {
    const Bytes codes = hn::LoadU(ByteTag(), x + i);
    const Bytes low = codes & hn::Set(ByteTag(), 15);
    Bytes found[16];  // NOLINT(*-avoid-c-arrays): vector types lose their attributes in std::array
    WEFT_UNROLLED for (int part = 0; part < 16; ++part) {
      found[part] = hn::TableLookupBytes(hn::LoadDup128(ByteTag(), table.data() + 16 * part), low);
      WEFT_UNROLLED for (int bit = 1; bit < 16; bit *= 2) {
        if (part % (2 * bit) == 2 * bit - 1)
          found[part] = hn::IfThenElse(hn::TestBit(codes, hn::Set(ByteTag(), 16 * bit)), found[part],
                                       found[part - bit]);
      }
    }
    hn::StoreU(found[15], ByteTag(), y + i);
  }
  for (; i < n; ++i) y[i] = table[x[i]];
}

void max_over_box(const PixelBoxOf<uint8_t>& pixels, int64_t channels, bool is_signed, uint8_t* result) {
  const PixelBoxOf<uint8_t> box = pixels;
  const Bytes signs = hn::Set(ByteTag(), is_signed ? 0x80 : 0);
  for (int64_t c = 0; c < channels; c += kBytes) {
    const FirstLanes<ByteTag> chunk(std::min(kBytes, channels - c));
    Bytes largest = hn::Zero(ByteTag());
    for (int64_t i = 0; i < box.counts[0]; ++i) {
      for (int64_t j = 0; j < box.counts[1]; ++j) {
        const uint8_t* row = box.first + i * box.strides[0] + j * box.strides[1] + c;
        for (int64_t k = 0; k < box.counts[2]; ++k)
          largest = hn::Max(largest, chunk.load(row + k * box.strides[2]) ^ signs);
      }
    }
    chunk.store(largest ^ signs, result + c);
  }
}

void widen_range(const float* x, int64_t n, float& low, float& high) {
  Floats lows = splat(low);
  Floats highs = splat(high);
  int64_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    lows = hn::Min(load(x + i), lows);
    highs = hn::Max(load(x + i), highs);
  }
  low = hn::GetLane(hn::MinOfLanes(tile::Tag(), lows));
  high = hn::GetLane(hn::MaxOfLanes(tile::Tag(), highs));
  for (; i < n; ++i) {
    low = std::min(low, x[i]);
    high = std::max(high, x[i]);
  }
}

}  // namespace weft::simd::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

void quantize(const float* x, float scale, float zero_point, bool is_signed, uint8_t* y, int64_t n) {
  WEFT_SIMD_DISPATCH(bytes::quantize)(x, scale, zero_point, is_signed, y, n);
}

void dequantize(const uint8_t* x, bool is_signed, float scale, float zero_point, float* y, int64_t n) {
  WEFT_SIMD_DISPATCH(bytes::dequantize)(x, is_signed, scale, zero_point, y, n);
}

void look_up(const std::array<uint8_t, 256>& table, const uint8_t* x, uint8_t* y, int64_t n) {
  WEFT_SIMD_DISPATCH(bytes::look_up)(table, x, y, n);
}

void max_over_box(const PixelBoxOf<uint8_t>& box, int64_t channels, bool is_signed, uint8_t* result) {
  WEFT_SIMD_DISPATCH(bytes::max_over_box)(box, channels, is_signed, result);
}

void widen_range(const float* x, int64_t n, float& low, float& high) {
  WEFT_SIMD_DISPATCH(bytes::widen_range)(x, n, low, high);
}

}  // namespace weft::simd
#endif
