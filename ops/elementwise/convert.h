// The conversion of one element to another type, for both CPU and CUDA code. It is defined for every value,
// and rounds once. docs/numerics.md has the rules.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ops/elementwise/narrow_types.h"

namespace weft {

/// The float that is next to `value` and has an odd last bit, unless `value` is a float itself. Rounding it
/// to a narrower type gives what rounding `value` would.
template <class From>
WEFT_HOST_DEVICE float rounded_to_odd(From value) {
  if constexpr (std::is_same_v<From, double>) {
    const auto nearest = static_cast<float>(value);
    if (double{nearest} == value || std::isnan(value)) return nearest;
    const uint32_t truncated = bits_as<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
    return bits_as<float>(truncated | 1U);
  } else if constexpr (sizeof(From) == 8) {
    // A double has too few bits for the largest integers, so their lowest ones are folded into one.
    constexpr From kFolded = 1 << 11;
    const bool inexact = std::abs(static_cast<double>(value)) > 0x1p52 && (value & (kFolded - 1)) != 0;
    return rounded_to_odd(static_cast<double>(inexact ? (value & ~(kFolded - 1)) | kFolded : value));
  } else if constexpr (std::is_integral_v<From>) {
    return rounded_to_odd(static_cast<double>(value));
  } else {
    return value;
  }
}

/// Rounds towards zero, to the nearest end of the range if need be. A NaN gives 0.
template <class To, class Real>
WEFT_HOST_DEVICE To truncated(Real value) {
  constexpr To kLowest = std::is_signed_v<To> ? static_cast<To>(uint64_t{1} << (8 * sizeof(To) - 1)) : 0;
  constexpr To kHighest = ~kLowest;
  constexpr Real kPastHighest = static_cast<Real>((kHighest >> 1) + 1) * 2;
  if (value > static_cast<Real>(kLowest)) return value < kPastHighest ? static_cast<To>(value) : kHighest;
  return std::isnan(value) ? 0 : kLowest;
}

template <class To, class From>
WEFT_HOST_DEVICE To convert(From value, [[maybe_unused]] Narrowing narrowing = {}) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<From> || kIsSmallFloat<From>) {
    return convert<To>(static_cast<float>(value), narrowing);
  } else if constexpr (kIsSmallInt<From>) {
    return convert<To>(static_cast<int>(value), narrowing);
  } else if constexpr (kIsComplex<From> && kIsComplex<To>) {
    return {static_cast<RealOf<To>>(value.re), static_cast<RealOf<To>>(value.im)};
  } else if constexpr (std::is_same_v<To, bool>) {
    return !(value == From(0));
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(value.re, narrowing);
  } else if constexpr (kIsHalf<To>) {
    return To(rounded_to_odd(value));
  } else if constexpr (kIsSmallFloat<To>) {
    return To::from(rounded_to_odd(value), narrowing);
  } else if constexpr (kIsSmallInt<To>) {
    return To::from(convert<int32_t>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return static_cast<To>(truncated<std::conditional_t<sizeof(To) < 4, int32_t, To>>(value));
  } else {
    return static_cast<RealOf<To>>(value);
  }
}

/// A type that holds every value of T. There are five, so a cast through one needs few instantiations.
template <class T>
using Carrier = std::conditional_t<
    kIsComplex<T>, Complex128,
    std::conditional_t<std::is_same_v<T, double> || std::is_same_v<T, uint64_t>, T,
                       std::conditional_t<std::is_integral_v<T> || kIsSmallInt<T>, int64_t, float>>>;

}  // namespace weft
