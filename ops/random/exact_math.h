// The functions behind normal variates. They use only operations that IEEE 754 rounds one way, and write
// every fused multiply-add out, so each CPU and GPU gives the same bits. They have no branches, so loops
// vectorise.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "ops/core/tensor/scalars.h"

namespace weft {

/// The unsigned integer as wide as Real.
template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == sizeof(uint32_t), uint32_t, uint64_t>;

enum class Series : uint8_t { kAtanh, kSine, kCosine };

template <Series kSeries>
WEFT_HOST_DEVICE constexpr double taylor_coefficient(int term) {
  if (kSeries == Series::kAtanh) return 1.0 / (2 * term + 1);
  double factorial = 1;
  for (int i = 2; i <= 2 * term + (kSeries == Series::kSine ? 1 : 0); ++i) factorial *= i;
  return (term % 2 == 0 ? 1 : -1) / factorial;
}

/// atanh(x) / x for |x| < 0.18, or sin(x) / x or cos(x) for |x| <= π/4, from x².
template <Series kSeries, class Real, int kTerm = 0>
WEFT_HOST_DEVICE inline Real taylor_sum(Real square) {
  constexpr int kLastTerm = sizeof(Real) == sizeof(float) ? 4 : 9;
  constexpr auto kCoefficient = static_cast<Real>(taylor_coefficient<kSeries>(kTerm));
  if constexpr (kTerm == kLastTerm) {
    return kCoefficient;
  } else {
    return std::fma(taylor_sum<kSeries, Real, kTerm + 1>(square), square, kCoefficient);
  }
}

/// -ln(x), for a normal x in (0, 1].
template <class Real>
WEFT_HOST_DEVICE inline Real negative_log(Real x) {
  using Bits = BitsOf<Real>;
  constexpr unsigned kFraction = std::numeric_limits<Real>::digits - 1;
  // x is m / 2^halvings, with m between √½ and √2.
  const Bits halvings =
      (bits_as<Bits>(static_cast<Real>(1.4142135623730951)) - bits_as<Bits>(x)) >> kFraction;
  const Real m = bits_as<Real>(bits_as<Bits>(x) + (halvings << kFraction));
  const Real s = (1 - m) / (1 + m);
  const Real whole =
      static_cast<Real>(static_cast<int32_t>(halvings)) * static_cast<Real>(0.6931471805599453);
  return std::fma(s + s, taylor_sum<Series::kAtanh>(s * s), whole);
}

/// A point of the unit circle, spread evenly by `bits`.
template <class Real>
WEFT_HOST_DEVICE inline Complex<Real> point_on_circle(BitsOf<Real> bits) {
  using Bits = BitsOf<Real>;
  constexpr unsigned kTop = 8 * sizeof(Bits) - 1;
  constexpr auto kRadiansPerStep =
      static_cast<Real>(0.7853981633974483 / static_cast<double>(Bits{1} << kTop));
  // The two lowest bits choose a quarter, and the rest a signed angle within it.
  const Real angle =
      static_cast<Real>(static_cast<std::make_signed_t<Bits>>(bits & ~Bits{3})) * kRadiansPerStep;
  const auto cosine = bits_as<Bits>(taylor_sum<Series::kCosine>(angle * angle));
  const auto sine = bits_as<Bits>(taylor_sum<Series::kSine>(angle * angle) * angle);
  const Bits swap = (cosine ^ sine) & (Bits{0} - ((bits >> 1U) & 1U));
  const Bits flip = swap ^ (bits << kTop);
  return {bits_as<Real>(cosine ^ flip), bits_as<Real>(sine ^ flip)};
}

}  // namespace weft
