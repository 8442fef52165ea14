// The element types of eight bits or fewer that C++ lacks, for both CPU and CUDA code. Each is held in the
// low bits of one byte; ops/elementwise/packing.h packs those that are narrower.
#pragma once

#include <cmath>
#include <cstdint>

#include "ops/core/tensor/type_lists.h"

namespace weft {

enum class RoundMode : uint8_t { kUp, kDown, kNearest };

/// ONNX's choices for narrowing to float8.
struct Narrowing {
  bool saturate = true;             ///< Whether what is too large becomes the largest finite number.
  RoundMode mode = RoundMode::kUp;  ///< For float8_e8m0 only. The others round to nearest, ties to even.
};

/// Which codes of a small float format are not finite numbers.
enum class Specials : uint8_t {
  kIeee,          ///< The highest exponent is for infinities and NaNs.
  kHighestIsNan,  ///< No infinities.
  kMinusZeroIsNan,
  kNone,
};

template <unsigned kExponentBits, unsigned kMantissaBits, int kBias, Specials kSpecials>
struct SmallFloat {
  uint8_t bits;

  WEFT_HOST_DEVICE static SmallFloat from(float value, Narrowing narrowing) {
    return {static_cast<uint8_t>(encode(value, narrowing.saturate || kSpecials == Specials::kNone))};
  }

  WEFT_HOST_DEVICE explicit operator float() const {
    const unsigned code = bits & (kSign - 1);
    float size = code < kImplicitOne ? static_cast<float>(code) * smallest()
                                     : bits_as<float>((code << kDroppedBits) + kExponentShift);
    if (code > kLargest) size = kSpecials == Specials::kIeee && code == kLargest + 1 ? INFINITY : NAN;
    if (kSpecials == Specials::kMinusZeroIsNan && bits == kSign) return NAN;
    return (bits & kSign) != 0 ? -size : size;
  }

 private:
  static constexpr unsigned kSign = 1U << (kExponentBits + kMantissaBits);
  static constexpr unsigned kImplicitOne = 1U << kMantissaBits;
  static constexpr unsigned kDroppedBits = 23 - kMantissaBits;
  static constexpr unsigned kExponentShift = (127U - kBias) << 23U;
  static constexpr unsigned kLargest = kSign - 1 -
                                       (kSpecials == Specials::kIeee           ? kImplicitOne
                                        : kSpecials == Specials::kHighestIsNan ? 1
                                                                               : 0);

  WEFT_HOST_DEVICE static float smallest() { return bits_as<float>((128U - kBias - kMantissaBits) << 23U); }

  WEFT_HOST_DEVICE static unsigned encode(float value, bool saturate) {
    constexpr bool kSignedSpecials = kSpecials == Specials::kIeee || kSpecials == Specials::kHighestIsNan;
    const unsigned sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value)) return kSignedSpecials ? sign | (kSign - 1) : kSign;
    const unsigned code = rounded_code(std::abs(value));
    if (code > kLargest) return saturate ? sign | kLargest : kSignedSpecials ? sign | (kLargest + 1) : kSign;
    return code == 0 && kSpecials == Specials::kMinusZeroIsNan ? 0 : sign | code;
  }

  WEFT_HOST_DEVICE static unsigned rounded_code(float size) {
    if (size < kImplicitOne * smallest()) return static_cast<unsigned>(std::rint(size / smallest()));
    const uint32_t wide = bits_as<uint32_t>(size) - kExponentShift;
    return (wide + (1U << (kDroppedBits - 1)) - 1 + ((wide >> kDroppedBits) & 1U)) >> kDroppedBits;
  }
};

using Float8E4M3FN = SmallFloat<4, 3, 7, Specials::kHighestIsNan>;
using Float8E4M3FNUZ = SmallFloat<4, 3, 8, Specials::kMinusZeroIsNan>;
using Float8E5M2 = SmallFloat<5, 2, 15, Specials::kIeee>;
using Float8E5M2FNUZ = SmallFloat<5, 2, 16, Specials::kMinusZeroIsNan>;
using Float4E2M1 = SmallFloat<2, 1, 1, Specials::kNone>;

/// A power of two from 2⁻¹²⁷ to 2¹²⁷, or a NaN. Narrowing ignores the sign.
struct Float8E8M0 {
  uint8_t bits;

  WEFT_HOST_DEVICE static Float8E8M0 from(float value, Narrowing narrowing) {
    const float size = std::abs(value);
    if (!(size >= 0x1p-127F && size <= 0x1p127F)) {
      if (std::isnan(size) || !narrowing.saturate) return {kNan};
      return {static_cast<uint8_t>(size < 1 ? 0 : kNan - 1)};
    }
    // As a double, the smallest power is not subnormal.
    constexpr uint64_t kOneExponent = uint64_t{1} << 52U;
    const uint64_t nudge = narrowing.mode == RoundMode::kUp        ? kOneExponent - 1
                           : narrowing.mode == RoundMode::kNearest ? kOneExponent / 2
                                                                   : 0;
    return {static_cast<uint8_t>((bits_as<uint64_t>(double{size}) + nudge) / kOneExponent - (1023 - 127))};
  }

  WEFT_HOST_DEVICE explicit operator float() const {
    return bits == kNan ? NAN : bits == 0 ? 0x1p-127F : bits_as<float>(uint32_t{bits} << 23U);
  }

 private:
  static constexpr uint8_t kNan = 0xff;
};

template <unsigned kBits, bool kSigned>
struct SmallInt {
  static constexpr int kLowest = kSigned ? -(1 << (kBits - 1)) : 0;
  static constexpr int kHighest = kLowest + (1 << kBits) - 1;

  uint8_t bits;

  /// Keeps the low bits.
  WEFT_HOST_DEVICE static SmallInt from(int value) {
    return {static_cast<uint8_t>(static_cast<unsigned>(value) & ((1U << kBits) - 1))};
  }
  WEFT_HOST_DEVICE explicit operator int() const { return bits > kHighest ? bits - (1 << kBits) : bits; }
};

using Int4 = SmallInt<4, true>;
using UInt4 = SmallInt<4, false>;
using Int2 = SmallInt<2, true>;
using UInt2 = SmallInt<2, false>;

// clang-format off
template <> inline constexpr DType kDTypeOf<Float8E4M3FN> = DType::kFloat8E4M3FN;
template <> inline constexpr DType kDTypeOf<Float8E4M3FNUZ> = DType::kFloat8E4M3FNUZ;
template <> inline constexpr DType kDTypeOf<Float8E5M2> = DType::kFloat8E5M2;
template <> inline constexpr DType kDTypeOf<Float8E5M2FNUZ> = DType::kFloat8E5M2FNUZ;
template <> inline constexpr DType kDTypeOf<Float8E8M0> = DType::kFloat8E8M0;
template <> inline constexpr DType kDTypeOf<Float4E2M1> = DType::kFloat4E2M1;
template <> inline constexpr DType kDTypeOf<Int4> = DType::kInt4;
template <> inline constexpr DType kDTypeOf<UInt4> = DType::kUInt4;
template <> inline constexpr DType kDTypeOf<Int2> = DType::kInt2;
template <> inline constexpr DType kDTypeOf<UInt2> = DType::kUInt2;

#define WEFT_SMALL_FLOAT_TYPES(X, ...) X(::weft::Float8E4M3FN, __VA_ARGS__) X(::weft::Float8E4M3FNUZ, __VA_ARGS__) \
                                       X(::weft::Float8E5M2, __VA_ARGS__) X(::weft::Float8E5M2FNUZ, __VA_ARGS__) \
                                       X(::weft::Float8E8M0, __VA_ARGS__) X(::weft::Float4E2M1, __VA_ARGS__)
#define WEFT_SMALL_INT_TYPES(X, ...)   X(::weft::Int4, __VA_ARGS__) X(::weft::UInt4, __VA_ARGS__) \
                                       X(::weft::Int2, __VA_ARGS__) X(::weft::UInt2, __VA_ARGS__)
#define WEFT_EVERY_TYPE(X, ...)        WEFT_ALL_TYPES(X, __VA_ARGS__) WEFT_SMALL_FLOAT_TYPES(X, __VA_ARGS__) \
                                       WEFT_SMALL_INT_TYPES(X, __VA_ARGS__)
// clang-format on

template <class T>
constexpr bool kIsSmallFloat = WEFT_TYPE_SET(WEFT_SMALL_FLOAT_TYPES).contains(kDTypeOf<T>);
template <class T>
constexpr bool kIsSmallInt = WEFT_TYPE_SET(WEFT_SMALL_INT_TYPES).contains(kDTypeOf<T>);

}  // namespace weft
