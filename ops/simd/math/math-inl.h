// Elementary functions on vectors of floats. Infinities, NaNs, signed zeros and subnormals come out as they
// do in NumPy. docs/numerics.md states the errors. The coefficients are minimax fits on the stated intervals.

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "ops/simd/per_target.h"

#if defined(WEFT_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_MATH_INL_H
#undef WEFT_SIMD_MATH_INL_H
#else
#define WEFT_SIMD_MATH_INL_H
#endif

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::math {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
using IntTag = hn::ScalableTag<int32_t>;
using IntVector = hn::Vec<IntTag>;

HWY_INLINE Vector splat(float value) { return hn::Set(Tag(), value); }

// Both keep a NaN in x. The x86 instructions return their second operand if either is a NaN.
#if HWY_ARCH_X86
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::Max(low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::IfThenElse(x > high, high, x); }
#endif

HWY_INLINE Vector clip(Vector x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}

/// c0 + c1·x + c2·x² + …
template <class... Rest>
HWY_INLINE Vector polynomial([[maybe_unused]] Vector x, float constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(constant));
  }
}

/// The same with half the latency, for a long one on which much else waits.
template <class... Rest>
HWY_INLINE Vector polynomial_in_pairs(Vector x, float constant, float linear, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return polynomial(x, constant, linear);
  } else {
    return hn::MulAdd(polynomial_in_pairs(x, rest...), x * x, polynomial(x, constant, linear));
  }
}

namespace detail {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kLog2E = 1.44269504F;
/// ln 2 in two parts. The first is so short that its product with any exponent is exact.
inline constexpr float kLn2High = 0x1.63p-1F;
inline constexpr float kLn2Low = -2.12194440e-4F;
/// Adding this rounds a float to an integer, and leaves that integer in the sum's lowest bits.
inline constexpr float kRounder = 0x1.8p23F;
inline constexpr int kExponentBias = 127;
inline constexpr int kMantissaBits = 23;

HWY_INLINE IntVector to_bits(Vector x) { return hn::BitCast(IntTag(), x); }
HWY_INLINE Vector from_bits(IntVector bits) { return hn::BitCast(Tag(), bits); }
HWY_INLINE IntVector splat_int(int32_t value) { return hn::Set(IntTag(), value); }
HWY_INLINE Vector with_exponent(IntVector biased) { return from_bits(hn::ShiftLeft<kMantissaBits>(biased)); }

/// exp(x) = 2ⁿ·(1 + excess).
struct Exponential {
  IntVector exponent;  ///< n + bias, in the lowest bits.
  Vector excess;
};

HWY_INLINE Exponential split_exponential(Vector x, int bias) {
  const Vector rounder = splat(kRounder + static_cast<float>(bias));
  const Vector rounded = hn::MulAdd(x, splat(kLog2E), rounder);
  const Vector n = rounded - rounder;
  const Vector r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));  // |r| <= ln 2 / 2
  const Vector curve = polynomial(r, 0.49999997F, 0.166665465F, 0.0416674316F, 0.0083662644F, 0.00138710649F);
  return {to_bits(rounded),
          hn::MulAdd(r * curve, r, r)};  // The square of a tiny r would be subnormal, and slow.
}

/// exp(x) - 1 for |x| <= 87.
HWY_INLINE Vector moderate_expm1(Vector x) {
  const Exponential parts = split_exponential(x, kExponentBias);
  const Vector scale = with_exponent(parts.exponent);
  return hn::MulAdd(scale, parts.excess, scale - splat(1));
}

/// log(x) + correction for a positive, finite x.
HWY_INLINE Vector finite_log(Vector x, Vector correction) {
  constexpr int32_t kSqrtHalfBits = 0x3f3504f3;
  const auto subnormal = x < splat(std::numeric_limits<float>::min());
  const IntVector bits = to_bits(hn::IfThenElse(subnormal, x * splat(0x1p23F), x));
  const IntVector exponent = hn::ShiftRight<kMantissaBits>(bits - splat_int(kSqrtHalfBits));
  const Vector n = hn::ConvertTo(Tag(), exponent) - hn::IfThenElseZero(subnormal, splat(kMantissaBits));
  const Vector f = from_bits(bits - hn::ShiftLeft<kMantissaBits>(exponent)) - splat(1);  // √½ <= 1 + f < √2
  const Vector curve = polynomial(f, -0.499999881F, 0.333333254F, -0.250016034F, 0.20002009F, -0.166086614F,
                                  0.141808629F, -0.132453009F, 0.12911725F, -0.0762563273F);
  const Vector small = hn::MulAdd(f * f, curve, hn::MulAdd(n, splat(kLn2Low), correction));
  return hn::MulAdd(n, splat(kLn2High), small + f);
}

/// Replaces `logarithm` where its argument x is zero, negative, infinite or a NaN.
HWY_INLINE Vector guard_log(Vector x, Vector logarithm) {
  const Vector edge = hn::IfThenElse(x == splat(0), splat(-kInfinity), splat(std::nanf("")));
  return hn::IfThenElse(x > splat(0), hn::IfThenElse(x == splat(kInfinity), x, logarithm), edge);
}

// π/2 in parts, and the largest argument for which they are enough. Without FMA the products must be exact.
#if HWY_NATIVE_FMA
inline constexpr std::array kHalfPiParts = {0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
inline constexpr float kLargestShortAngle = 100000;
#else
inline constexpr std::array kHalfPiParts = {0x1.922p0F, -0x1.2aep-18F, -0x1.deap-31F, 0x1.184698p-44F};
inline constexpr float kLargestShortAngle = 6000;
#endif
inline constexpr float kLargestAngle = 0x1p24F;

/// Recomputes the lanes of `result` whose angle is too large for either reduction.
HWY_NOINLINE inline Vector mend_large_angles(Vector x, Vector result, bool cosine) {
  std::array<float, hn::MaxLanes(Tag())> angles{};
  std::array<float, hn::MaxLanes(Tag())> results{};
  hn::StoreU(x, Tag(), angles.data());
  hn::StoreU(result, Tag(), results.data());
  for (size_t i = 0; i < angles.size(); ++i) {
    if (std::abs(angles[i]) > kLargestAngle) results[i] = cosine ? std::cos(angles[i]) : std::sin(angles[i]);
  }
  return hn::LoadU(Tag(), results.data());
}

/// An angle is r, with |r| <= 0.8, plus a number of quarter turns that is in the lowest bits of `rounded`.
struct ReducedAngle {
  Vector r;
  Vector rounded;
};

/// Reduces the angles that are too large for floats again, in doubles.
HWY_NOINLINE inline void reduce_in_doubles(Vector x, ReducedAngle& reduced) {
  constexpr double kHalfPiHigh = 0x1.921fb5p0;  // Its products with these counts are exact.
  constexpr double kHalfPiLow = 0x1.110b4611a6263p-26;
  const hn::ScalableTag<double> d;
  const hn::Half<Tag> half;
  const auto nearest = [&](auto number)
                           HWY_ATTR { return (number + hn::Set(d, 0x1.8p52)) - hn::Set(d, 0x1.8p52); };
  const auto reduce = [&](auto angles, auto& quadrant) HWY_ATTR {
    const auto wide = hn::PromoteTo(d, angles);
    const auto quarters = nearest(wide * hn::Set(d, 0.6366197723675814));
    quadrant =
        hn::DemoteTo(half, hn::NegMulAdd(nearest(quarters * hn::Set(d, 0.25)), hn::Set(d, 4), quarters));
    return hn::DemoteTo(half, hn::NegMulAdd(quarters, hn::Set(d, kHalfPiLow),
                                            hn::NegMulAdd(quarters, hn::Set(d, kHalfPiHigh), wide)));
  };
  auto lower_quadrant = hn::Zero(half);
  auto upper_quadrant = hn::Zero(half);
  const Vector r = hn::Combine(Tag(), reduce(hn::UpperHalf(half, x), upper_quadrant),
                               reduce(hn::LowerHalf(half, x), lower_quadrant));
  const auto large = hn::Abs(x) > splat(kLargestShortAngle);
  reduced.r = hn::IfThenElse(large, r, reduced.r);
  reduced.rounded = hn::IfThenElse(
      large, hn::Combine(Tag(), upper_quadrant, lower_quadrant) + splat(kRounder), reduced.rounded);
}

template <bool kCosine>
HWY_INLINE Vector sine_or_cosine(Vector x) {
  Vector rounded = hn::MulAdd(x, splat(0.636619772F), splat(kRounder));
  Vector r = x;
#pragma GCC unroll 4
  for (const float part : kHalfPiParts) r = hn::NegMulAdd(rounded - splat(kRounder), splat(part), r);
  const bool all_short = hn::AllFalse(Tag(), hn::Abs(x) > splat(kLargestShortAngle));
  if (HWY_UNLIKELY(!all_short)) {
    ReducedAngle reduced{r, rounded};
    reduce_in_doubles(x, reduced);
    r = reduced.r;
    rounded = reduced.rounded;
  }
  const Vector square = r * r;
  const Vector sine =
      hn::MulAdd(r * square, polynomial(square, -0.166666538F, 0.00833209511F, -0.000195055356F), r);
  const Vector cosine = polynomial(square, 1.0F, -0.5F, 0.0416666418F, -0.00138871302F, 2.44120802e-05F);
  const IntVector quadrant = to_bits(rounded) + splat_int(kCosine ? 1 : 0);
  const auto odd = hn::RebindMask(Tag(), hn::TestBit(quadrant, splat_int(1)));
  const Vector sign = from_bits(hn::ShiftLeft<30>(quadrant & splat_int(2)));
  const Vector result = hn::IfThenElse(odd, cosine, sine) ^ sign;
  if (HWY_LIKELY(all_short) || hn::AllFalse(Tag(), hn::Abs(x) > splat(kLargestAngle))) return result;
  return mend_large_angles(x, result, kCosine);
}

}  // namespace detail

HWY_INLINE Vector exp(Vector x) {
  using namespace detail;
  const Exponential parts = split_exponential(clip(x, -104, 89), 2 * kExponentBias);
  // 2ⁿ is applied in two halves, so that the result may overflow or be subnormal.
  const IntVector half = hn::ShiftRight<1>(parts.exponent);
  return (parts.excess + splat(1)) * with_exponent(half) * with_exponent(parts.exponent - half);
}

/// exp(x) for x <= 0 or a NaN, a little more cheaply.
HWY_INLINE Vector exp_of_nonpositive(Vector x) {
  using namespace detail;
  const Exponential parts = split_exponential(at_least(x, splat(-104)), kExponentBias + 64);
  return hn::MulAdd(parts.excess, splat(0x1p-64F), splat(0x1p-64F)) * with_exponent(parts.exponent);
}

HWY_INLINE Vector expm1(Vector x) {
  const Vector result = hn::IfThenElse(x > splat(80), exp(x), detail::moderate_expm1(clip(x, -80, 80)));
  return hn::CopySign(result, x);
}

HWY_INLINE Vector log(Vector x) { return detail::guard_log(x, detail::finite_log(x, splat(0))); }

HWY_INLINE Vector log1p(Vector x) {
  const Vector sum = x + splat(1);
  const Vector lost = x - (sum - splat(1));
  return hn::CopySign(detail::guard_log(sum, detail::finite_log(sum, lost / sum)), x);
}

HWY_INLINE Vector sin(Vector x) { return hn::IfThenElse(x == splat(0), x, detail::sine_or_cosine<false>(x)); }
HWY_INLINE Vector cos(Vector x) { return detail::sine_or_cosine<true>(x); }

HWY_INLINE Vector tanh(Vector x) {
  const Vector size = at_most(hn::Abs(x), splat(10));
  const Vector grown = detail::moderate_expm1(size + size);
  return hn::CopySign(grown / (grown + splat(2)), x);
}

HWY_INLINE Vector erf(Vector x) {
  const Vector size = at_most(hn::Abs(x), splat(4));
  const Vector near_zero = polynomial(size * size, 0.128379151F, -0.376125008F, 0.112818778F, -0.0267686192F,
                                      0.00499591837F, -0.000600414292F);
  const Vector decay = polynomial(size, -0.128709137F, -0.634892344F, -0.106686488F, 0.0241676178F,
                                  -0.00384258269F, 0.000373941701F, -1.65090187e-05F);
  const Vector far = detail::moderate_expm1(hn::MulSub(size, decay, size));
  return hn::CopySign(hn::IfThenElse(size < splat(0.92F), hn::MulAdd(size, near_zero, size), far), x);
}

HWY_INLINE Vector sigmoid(Vector x) {
  using namespace detail;
  constexpr float kFirstSubnormal = -87;
  const Exponential parts =
      split_exponential(at_least(x | splat(-0.0F), splat(kFirstSubnormal)), kExponentBias);
  const Vector small = (parts.excess + splat(1)) * with_exponent(parts.exponent);
  const Vector result = hn::IfThenElse(x < splat(0), small, splat(1)) / (small + splat(1));
  const auto underflows = x < splat(kFirstSubnormal);
  if (HWY_LIKELY(hn::AllFalse(Tag(), underflows))) return result;
  // Arithmetic that gives a subnormal is slow, but the bits of one are its multiple of 2^-149.
  const Exponential tiny = split_exponential(clip(x, -105, kFirstSubnormal), kExponentBias + 149);
  const Vector multiple = (tiny.excess + splat(1)) * with_exponent(tiny.exponent);
  return hn::IfThenElse(underflows, from_bits(hn::NearestInt(multiple)), result);
}

HWY_INLINE Vector silu(Vector x) { return x * sigmoid(x); }

HWY_INLINE Vector softplus(Vector x) {
  return at_least(x, splat(0)) + log1p(exp_of_nonpositive(x | splat(-0.0F)));
}

/// x·Φ(x). The logarithm of the normal distribution's tail is nearly a parabola, so one short polynomial
/// covers it, down to where it underflows.
HWY_INLINE Vector gelu(Vector x) {
  using namespace detail;
  const Vector size = clip(hn::Abs(x), 0x1p-40F, 13);  // Its square must not be subnormal, which is slow.
  const Vector log2_tail = polynomial_in_pairs(size, -1.0F, -1.15111101F, -0.459143549F, -0.0527266525F,
                                               0.00743192388F, -0.000434826419F, -6.15054814e-05F,
                                               1.42070612e-05F, -1.03488173e-06F, 2.65227573e-08F);
  const Vector rounder = splat(kRounder + kExponentBias);
  const Vector rounded = log2_tail + rounder;
  const Vector fraction = log2_tail - (rounded - rounder);
  const Vector tail =
      with_exponent(to_bits(rounded)) * polynomial_in_pairs(fraction, 1.0F, 0.693147004F, 0.240222469F,
                                                            0.055507116F, 0.00967130158F, 0.00132692943F);
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

/// The approximation ½·x·(1 + tanh(√(2/π)·(x + 0.044715·x³))), without its cancellation below zero.
HWY_INLINE Vector gelu_tanh(Vector x) {
  return x * sigmoid(x * polynomial(x * x, 1.59576912F, 0.0713548163F));
}

}  // namespace weft::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
