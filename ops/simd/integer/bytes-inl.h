// What the kernels on 8-bit integers share: dot products of bytes, and the way from floats back to bytes.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "ops/simd/integer/integer_gemm.h"
#include "ops/simd/tile-inl.h"

#if defined(WEFT_SIMD_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_BYTES_INL_H
#undef WEFT_SIMD_BYTES_INL_H
#else
#define WEFT_SIMD_BYTES_INL_H
#endif

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::bytes {

using Tag = hn::ScalableTag<int32_t>;
using Vector = hn::Vec<Tag>;
using ShortTag = hn::ScalableTag<int16_t>;
using Shorts = hn::Vec<ShortTag>;
using ByteTag = hn::ScalableTag<uint8_t>;
using Bytes = hn::Vec<ByteTag>;
using Floats = tile::Vector;

inline constexpr int64_t kLanes = hn::MaxLanes(Tag());
inline constexpr int64_t kBytes = hn::MaxLanes(ByteTag());

// A kind of step multiplies the four unsigned bytes in each lane of `a` with the four signed ones of `b`, and
// adds the products to that lane of `sums`. One kind takes two such pairs of vectors at once.

struct WideningStep {
  static HWY_INLINE Vector add_four(Vector sums, Vector a, Vector b) {
    const auto a_pairs = hn::BitCast(hn::RebindToUnsigned<ShortTag>(), a);
    const auto a_even = hn::BitCast(ShortTag(), a) & hn::Set(ShortTag(), 0xff);
    const auto a_odd = hn::BitCast(ShortTag(), hn::ShiftRight<8>(a_pairs));
    const auto b_even = hn::ShiftRight<8>(hn::ShiftLeft<8>(hn::BitCast(ShortTag(), b)));
    const auto b_odd = hn::ShiftRight<8>(hn::BitCast(ShortTag(), b));
    Vector others = hn::Zero(Tag());
    Vector products = hn::ReorderWidenMulAccumulate(Tag(), a_even, b_even, hn::Zero(Tag()), others);
    products = hn::ReorderWidenMulAccumulate(Tag(), a_odd, b_odd, products, others);
    return sums + hn::RearrangeToOddPlusEven(products, others);
  }
};

#if HWY_ARCH_X86
#if HWY_TARGET == HWY_SSSE3
#define WEFT_INTRINSIC(name) _mm_##name
#elif HWY_TARGET == HWY_AVX2
#define WEFT_INTRINSIC(name) _mm256_##name
#else
#define WEFT_INTRINSIC(name) _mm512_##name
#endif

/// Left to choose, GCC regroups the additions of an unrolled loop until the sums spill.
HWY_INLINE Vector in_place(Vector sums) {
  asm volatile("" : "+v"(sums.raw));
  return sums;
}

// These two are exact only for weights that were packed with spills, for sums of two terms or of four.

struct PairStep {
  static HWY_INLINE Vector add_four(Vector sums, Vector a, Vector b) {
    return in_place(sums + Vector{WEFT_INTRINSIC(madd_epi16)(WEFT_INTRINSIC(maddubs_epi16)(a.raw, b.raw),
                                                             hn::Set(ShortTag(), 1).raw)});
  }
};

struct ShortStep {
  static HWY_INLINE Vector add_eight(Vector sums, Vector a0, Vector a1, Vector b0, Vector b1) {
    const auto shorts = WEFT_INTRINSIC(add_epi16)(WEFT_INTRINSIC(maddubs_epi16)(a0.raw, b0.raw),
                                                  WEFT_INTRINSIC(maddubs_epi16)(a1.raw, b1.raw));
    return sums + Vector{WEFT_INTRINSIC(madd_epi16)(shorts, hn::Set(ShortTag(), 1).raw)};
  }
};

/// Sums in 16 bits, which hold eight steps if `a` is under 16. total() then gives the 32-bit sums.
struct NibbleStep {
  static HWY_INLINE Vector add_four(Vector sums, Vector a, Vector b) {
    return in_place(Vector{WEFT_INTRINSIC(add_epi16)(sums.raw, WEFT_INTRINSIC(maddubs_epi16)(a.raw, b.raw))});
  }
  static HWY_INLINE Vector total(Vector sums) {
    return Vector{WEFT_INTRINSIC(madd_epi16)(sums.raw, hn::Set(ShortTag(), 1).raw)};
  }
};

/// Saturating. Each 128 bits of the result have the same 128 bits of each vector in turn.
HWY_INLINE Shorts narrow_in_blocks(Vector a, Vector b) {
  return Shorts{WEFT_INTRINSIC(packs_epi32)(a.raw, b.raw)};
}
HWY_INLINE Bytes narrow_in_blocks(Shorts a, Shorts b) {
  return Bytes{WEFT_INTRINSIC(packus_epi16)(a.raw, b.raw)};
}

/// A NaN gives the lowest integer, and so may what is too large.
HWY_INLINE Vector nearest(Floats x) { return Vector{WEFT_INTRINSIC(cvtps_epi32)(x.raw)}; }
#undef WEFT_INTRINSIC
#else
using PairStep = WideningStep;
using ShortStep = WideningStep;
using NibbleStep = WideningStep;

HWY_INLINE Shorts narrow_in_blocks(Vector a, Vector b) {
  return Shorts{vcombine_s16(vqmovn_s32(a.raw), vqmovn_s32(b.raw))};
}
HWY_INLINE Bytes narrow_in_blocks(Shorts a, Shorts b) {
  return Bytes{vcombine_u8(vqmovun_s16(a.raw), vqmovun_s16(b.raw))};
}
HWY_INLINE Vector nearest(Floats x) { return Vector{vcvtnq_s32_f32(x.raw)}; }
#endif

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
/// In assembly, because the intrinsic would need a target of its own for this one instruction.
struct DotStep {
  static HWY_INLINE Vector add_four(Vector sums, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX2
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
#else
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#endif
    return sums;
  }
};
#elif HWY_ARCH_ARM_A64
/// SDOT takes signed bytes on both sides, so this multiplies by a - kDotStepShift.
struct DotStep {
  static HWY_INLINE Vector add_four(Vector sums, Vector a, Vector b) {
    const Vector shifted = hn::Xor(a, hn::Set(Tag(), static_cast<int32_t>(0x80808080)));
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sums.raw)
        : "w"(shifted.raw), "w"(b.raw));
    return sums;
  }
};
#else
using DotStep = WideningStep;
#endif
inline constexpr int32_t kDotStepShift = HWY_ARCH_ARM_A64 ? 128 : 0;

/// What the quickest step on this processor takes from each unsigned byte.
inline int32_t unsigned_shift() { return has_byte_dot_product() ? kDotStepShift : 0; }

HWY_INLINE Vector repeat_four(const uint8_t* bytes) {
  int32_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return hn::Set(Tag(), word);
}

/// The first lanes of a vector. Nothing beyond them is touched, and the others load as zero.
template <class D>
class FirstLanes {
 public:
  using T = hn::TFromD<D>;

  HWY_INLINE explicit FirstLanes(int64_t count) : count_(count), mask_(hn::FirstN(D(), count)) {}

  HWY_INLINE hn::Vec<D> load(const T* from) const {
    if constexpr (HWY_TARGET == HWY_AVX3) return hn::MaskedLoad(mask_, D(), from);
    if (HWY_LIKELY(count_ == kAll)) return hn::LoadU(D(), from);
    std::array<T, kAll> lanes{};
    std::copy_n(from, count_, lanes.data());
    return hn::LoadU(D(), lanes.data());
  }

  HWY_INLINE void store(hn::Vec<D> value, T* to) const {
    if (HWY_LIKELY(count_ == kAll)) return hn::StoreU(value, D(), to);
    if constexpr (HWY_TARGET == HWY_AVX3) return hn::BlendedStore(value, mask_, D(), to);
    std::array<T, kAll> lanes{};
    hn::StoreU(value, D(), lanes.data());
    std::copy_n(lanes.data(), count_, to);
  }

 private:
  static constexpr int64_t kAll = hn::MaxLanes(D());

  int64_t count_;
  hn::Mask<D> mask_;
};

template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, int64_t count) {
  return count == static_cast<int64_t>(hn::MaxLanes(d)) ? hn::LoadU(d, from)
                                                        : FirstLanes<D>(count).load(from);
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> value, D /*d*/, hn::TFromD<D>* to, int64_t count) {
  FirstLanes<D>(count).store(value, to);
}

// Min and Max give their second operand if the first is a NaN, on both x86 and AArch64.
HWY_INLINE Floats clipped(Floats x, const Levels& levels) {
  return hn::Min(hn::Max(x, tile::splat(levels.low)), tile::splat(levels.high));
}

/// Takes four vectors to their Levels, in the order of narrow_in_blocks. The lower bound is applied to the
/// bytes, at a quarter of the cost.
class Rounder {
 public:
  HWY_INLINE Rounder(const Levels& levels, bool is_signed)
      : high_(tile::splat(levels.high)),
        zero_point_(hn::Set(ShortTag(), static_cast<int16_t>(levels.zero_point))),
        lowest_(
            hn::Set(ByteTag(), static_cast<uint8_t>(static_cast<int32_t>(std::min(levels.low, levels.high)) +
                                                    levels.zero_point))),
        signs_(hn::Set(ByteTag(), is_signed ? 0x80 : 0)) {}

  HWY_INLINE Bytes operator()(Floats a, Floats b, Floats c, Floats d) const {
    return hn::Max(narrow_in_blocks(codes(a, b), codes(c, d)), lowest_) ^ signs_;
  }

 private:
  HWY_INLINE Shorts codes(Floats a, Floats b) const {
    return hn::SaturatedAdd(narrow_in_blocks(nearest(hn::Min(a, high_)), nearest(hn::Min(b, high_))),
                            zero_point_);
  }

  Floats high_;
  Shorts zero_point_;
  Bytes lowest_;
  Bytes signs_;
};

}  // namespace weft::simd::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
