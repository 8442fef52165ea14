#include "ops/simd/math/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/math/convert.cpp"
#include "ops/simd/per_target.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<Tag>;

/// Highway's emulation of float16 loses infinities, so it is used only where there are instructions.
constexpr bool kHasFloat16 = HWY_TARGET != HWY_SSSE3;

template <class Lane, class T>
HWY_INLINE auto load(const T* from) {
  return hn::LoadU(hn::Rebind<Lane, Tag>(), reinterpret_cast<const Lane*>(from));
}

template <class Lane, class T, class Vector>
HWY_INLINE void store_narrowed(Vector value, T* to) {
  const hn::Rebind<Lane, Tag> tag;
  hn::StoreU(hn::DemoteTo(tag, value), tag, reinterpret_cast<Lane*>(to));
}

template <class From>
HWY_INLINE hn::Vec<Tag> load_floats(const From* from) {
  if constexpr (std::is_same_v<From, float>) {
    return load<float>(from);
  } else if constexpr (std::is_same_v<From, Float16>) {
    return hn::PromoteTo(Tag(), load<hwy::float16_t>(from));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return hn::BitCast(Tag(), hn::ShiftLeft<16>(hn::PromoteTo(IntTag(), load<uint16_t>(from))));
  } else if constexpr (std::is_same_v<From, int32_t>) {
    return hn::ConvertTo(Tag(), load<int32_t>(from));
  } else {
    return hn::ConvertTo(Tag(), hn::PromoteTo(IntTag(), load<From>(from)));
  }
}

HWY_INLINE void store_floats(hn::Vec<Tag> value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE void store_floats(hn::Vec<Tag> value, Float16* to) { store_narrowed<hwy::float16_t>(value, to); }

HWY_INLINE void store_floats(hn::Vec<Tag> value, int32_t* to) {
  hn::StoreU(hn::ConvertTo(IntTag(), hn::IfThenZeroElse(hn::IsNaN(value), value)), IntTag(), to);
}

HWY_INLINE void store_floats(hn::Vec<Tag> value, BFloat16* to) {
  const IntTag tag;
  const auto bits = hn::BitCast(tag, value);
  const auto rounded = bits + hn::Set(tag, 0x7fff) + (hn::ShiftRight<16>(bits) & hn::Set(tag, 1));
  const auto quiet_nan = bits | hn::Set(tag, 0x400000);
  store_narrowed<int16_t>(
      hn::ShiftRight<16>(hn::IfThenElse(hn::RebindMask(tag, hn::IsNaN(value)), quiet_nan, rounded)), to);
}

template <class From, class To>
HWY_INLINE int64_t convert(const From* from, To* to, int64_t n) {
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  if (!kHasFloat16 && (std::is_same_v<From, Float16> || std::is_same_v<To, Float16>)) return 0;
  int64_t done = 0;
  for (; done + kLanes <= n; done += kLanes) store_floats(load_floats(from + done), to + done);
  return done;
}

}  // namespace

template <class From>
int64_t to_floats(const From* from, float* to, int64_t n) {
  return convert(from, to, n);
}

template <class To>
int64_t from_floats(const float* from, To* to, int64_t n) {
  return convert(from, to, n);
}

}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

int64_t convert_whole_vectors(const bool* from, float* to, int64_t n) {
  return convert_whole_vectors(reinterpret_cast<const uint8_t*>(from), to, n);
}

int64_t convert_whole_vectors(const int8_t* from, float* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(to_floats<int8_t>)(from, to, n);
}

int64_t convert_whole_vectors(const uint8_t* from, float* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(to_floats<uint8_t>)(from, to, n);
}

int64_t convert_whole_vectors(const int16_t* from, float* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(to_floats<int16_t>)(from, to, n);
}

int64_t convert_whole_vectors(const int32_t* from, float* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(to_floats<int32_t>)(from, to, n);
}

int64_t convert_whole_vectors(const BFloat16* from, float* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(to_floats<BFloat16>)(from, to, n);
}

int64_t convert_whole_vectors(const Float16* from, float* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(to_floats<Float16>)(from, to, n);
}

int64_t convert_whole_vectors(const float* from, int32_t* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(from_floats<int32_t>)(from, to, n);
}

int64_t convert_whole_vectors(const float* from, BFloat16* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(from_floats<BFloat16>)(from, to, n);
}

int64_t convert_whole_vectors(const float* from, Float16* to, int64_t n) {
  return WEFT_SIMD_DISPATCH(from_floats<Float16>)(from, to, n);
}

}  // namespace weft::simd
#endif
