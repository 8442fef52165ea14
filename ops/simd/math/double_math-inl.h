// Elementary functions on vectors of doubles, with the edges of those in math-inl.h. Series are Taylor's,
// unless they say otherwise.

#include "ops/simd/math/math-inl.h"

#if defined(WEFT_SIMD_DOUBLE_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_DOUBLE_MATH_INL_H
#undef WEFT_SIMD_DOUBLE_MATH_INL_H
#else
#define WEFT_SIMD_DOUBLE_MATH_INL_H
#endif

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::math {

using DoubleTag = hn::ScalableTag<double>;
using Doubles = hn::Vec<DoubleTag>;

/// A number as a vector of the same type as `x`.
template <class V>
HWY_INLINE V like(V /*x*/, double number) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(number));
}

/// The sum of coefficient(i)·xⁱ for i below kTerms.
template <int kTerms, class V, class Coefficient>
HWY_INLINE V series(V x, Coefficient /*coefficient*/) {
  static constexpr auto kCoefficients = [] {
    std::array<double, kTerms> all{};
    for (int i = 0; i < kTerms; ++i) all[i] = Coefficient()(i);
    return all;
  }();
  V sum = like(x, kCoefficients.back());
#pragma GCC unroll 32
  for (int i = kTerms - 2; i >= 0; --i) sum = hn::MulAdd(sum, x, like(x, kCoefficients[i]));
  return sum;
}

/// (±1)ⁱ / (kFirst + kStep·i)!, and the same without the factorial.
template <int kFirst, int kStep, int kSign = 1>
struct InverseFactorials {
  constexpr double operator()(int i) const {
    double factorial = 1;
    for (int k = 2; k <= kFirst + kStep * i; ++k) factorial *= k;
    return (i % 2 == 0 ? 1 : kSign) / factorial;
  }
};

template <int kFirst, int kStep, int kSign = 1>
struct Inverses {
  constexpr double operator()(int i) const { return (i % 2 == 0 ? 1.0 : kSign) / (kFirst + kStep * i); }
};

namespace wide {

using BitsTag = hn::ScalableTag<uint64_t>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kLn2High = 0x1.62e42feep-1;
inline constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
inline constexpr double kRounder = 0x1.8p52;

HWY_INLINE auto to_bits(Doubles x) { return hn::BitCast(BitsTag(), x); }
HWY_INLINE Doubles from_bits(hn::Vec<BitsTag> bits) { return hn::BitCast(DoubleTag(), bits); }
HWY_INLINE Doubles nearest(Doubles x) { return (x + like(x, kRounder)) - like(x, kRounder); }
HWY_INLINE Doubles power_of_two(Doubles n) {
  return from_bits(hn::ShiftLeft<52>(to_bits(n + like(n, kRounder + 1023))));
}

/// It keeps a NaN.
HWY_INLINE Doubles clip(Doubles x, double low, double high) {
  return hn::IfThenElse(x < like(x, low), like(x, low), hn::IfThenElse(x > like(x, high), like(x, high), x));
}

/// exp(x) = 2ⁿ·(1 + excess).
struct Exponential {
  HWY_INLINE explicit Exponential(Doubles x) : n(nearest(x * like(x, 1.4426950408889634))), excess(x) {
    const Doubles r = hn::NegMulAdd(n, like(x, kLn2Low), hn::NegMulAdd(n, like(x, kLn2High), x));
    excess = hn::MulAdd(r * r, series<12>(r, InverseFactorials<2, 1>()), r);
  }

  Doubles n;
  Doubles excess;
};

/// log(x) + correction.
HWY_INLINE Doubles corrected_log(Doubles x, Doubles correction) {
  const auto subnormal = x < like(x, std::numeric_limits<double>::min());
  const auto sqrt_half = to_bits(like(x, 0.7071067811865476));
  const auto shifted =
      to_bits(hn::IfThenElse(subnormal, x * like(x, 0x1p52), x)) + to_bits(like(x, 1)) - sqrt_half;
  const Doubles n = from_bits(hn::ShiftRight<52>(shifted) | to_bits(like(x, 0x1p52))) -
                    hn::IfThenElse(subnormal, like(x, 0x1p52 + 1023 + 52), like(x, 0x1p52 + 1023));
  const Doubles f = from_bits(hn::ShiftRight<12>(hn::ShiftLeft<12>(shifted)) + sqrt_half) - like(x, 1);
  // log(1 + f) = 2·atanh(s), and 2·s = f - s·f.
  const Doubles s = f / (f + like(x, 2));
  const Doubles rest = hn::MulSub((s + s) * s, series<10>(s * s, Inverses<3, 2>()), f);
  const Doubles result =
      hn::MulAdd(n, like(x, kLn2High), f + hn::MulAdd(s, rest, hn::MulAdd(n, like(x, kLn2Low), correction)));
  const Doubles edge = hn::IfThenElse(x == like(x, 0), like(x, -kInfinity), like(x, NAN));
  return hn::IfThenElse(x > like(x, 0), hn::IfThenElse(x == like(x, kInfinity), x, result), edge);
}

// π/2 in parts whose products with a count of quarter turns are exact, up to this angle.
inline constexpr std::array kHalfPiParts = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                            0x1.b839a252049c1p-104};
inline constexpr double kLargestAngle = HWY_NATIVE_FMA ? 1e8 : 1e6;

HWY_NOINLINE inline Doubles mend_large_angles(Doubles x, Doubles result, bool cosine) {
  std::array<double, hn::MaxLanes(DoubleTag())> angles{};
  std::array<double, hn::MaxLanes(DoubleTag())> results{};
  hn::StoreU(x, DoubleTag(), angles.data());
  hn::StoreU(result, DoubleTag(), results.data());
  for (size_t i = 0; i < angles.size(); ++i) {
    if (std::abs(angles[i]) > kLargestAngle) results[i] = cosine ? std::cos(angles[i]) : std::sin(angles[i]);
  }
  return hn::LoadU(DoubleTag(), results.data());
}

template <bool kCosine>
HWY_INLINE Doubles sine_or_cosine(Doubles x) {
  const Doubles rounded = hn::MulAdd(x, like(x, 0.6366197723675814), like(x, kRounder));
  Doubles r = x;
#pragma GCC unroll 4
  for (const double part : kHalfPiParts) r = hn::NegMulAdd(rounded - like(x, kRounder), like(x, part), r);
  const Doubles square = r * r;
  const Doubles sine = hn::NegMulAdd(r * square, series<8>(square, InverseFactorials<3, 2, -1>()), r);
  const Doubles cosine = series<9>(square, InverseFactorials<0, 2, -1>());
  const auto one = hn::Set(BitsTag(), 1);
  const auto quadrant = kCosine ? to_bits(rounded) + one : to_bits(rounded);
  const Doubles result =
      hn::IfThenElse(hn::RebindMask(DoubleTag(), hn::TestBit(quadrant, one)), cosine, sine) ^
      from_bits(hn::ShiftLeft<63>(hn::ShiftRight<1>(quadrant)));
  if (HWY_LIKELY(hn::AllFalse(DoubleTag(), hn::Abs(x) > like(x, kLargestAngle)))) return result;
  return mend_large_angles(x, result, kCosine);
}

/// A Chebyshev fit to (1 + 2x)·exp(x²)·erfc(x) for x in [0, 28], in powers of (x - 4) / (x + 4).
struct ScaledTail {
  constexpr double operator()(int i) const {
    return std::array{
        1.2329951186255526,     -0.13962111684056255,    0.015379652102606133,    0.06809705425470212,
        -0.10103906603558063,   0.09373283499798463,     -0.06633036582729279,    0.03716751554242076,
        -0.016197733895959854,  0.005031969952329153,    -0.0007577743061693371,  -0.00019925669640425623,
        0.00015062567141369432, -2.4398609353512906e-05, -1.1232086023404734e-05, 5.706827475068264e-06,
        3.0994402010831546e-07, -8.187662562915786e-07,  5.883230632914435e-08,   1.0181247475149971e-07,
        -9.456271524915692e-09, -8.906208663934622e-09}[i];
  }
};

/// Of erf(x) / x, in powers of x².
struct ErfTerms {
  constexpr double operator()(int i) const {
    return 1.1283791670955126 * InverseFactorials<0, 1, -1>()(i) / (2 * i + 1);
  }
};

}  // namespace wide

HWY_INLINE Doubles exp(Doubles x) {
  const wide::Exponential parts(wide::clip(x, -746, 710));
  // 2ⁿ is applied in two halves, so that the result may overflow or be subnormal.
  const Doubles half = wide::nearest(parts.n * like(x, 0.5));
  return (parts.excess + like(x, 1)) * wide::power_of_two(half) * wide::power_of_two(parts.n - half);
}

HWY_INLINE Doubles expm1(Doubles x) {
  const wide::Exponential parts(wide::clip(x, -100, 710));
  const Doubles half = wide::power_of_two(parts.n - like(x, 1));
  return hn::CopySign(hn::MulAdd(half, parts.excess, half - like(x, 0.5)) * like(x, 2), x);
}

HWY_INLINE Doubles log(Doubles x) { return wide::corrected_log(x, like(x, 0)); }

HWY_INLINE Doubles log1p(Doubles x) {
  const Doubles sum = x + like(x, 1);
  return hn::CopySign(wide::corrected_log(sum, (x - (sum - like(x, 1))) / sum), x);
}

HWY_INLINE Doubles sin(Doubles x) {
  return hn::IfThenElse(x == like(x, 0), x, wide::sine_or_cosine<false>(x));
}
HWY_INLINE Doubles cos(Doubles x) { return wide::sine_or_cosine<true>(x); }

HWY_INLINE Doubles tanh(Doubles x) {
  const Doubles grown = expm1(wide::clip(hn::Abs(x + x), 0, 50));
  return hn::CopySign(grown / (grown + like(x, 2)), x);
}

HWY_INLINE Doubles sigmoid(Doubles x) {
  const Doubles small = exp(hn::Neg(hn::Abs(wide::clip(x, -800, 50))));
  return hn::IfThenElse(x < like(x, 0), small, like(x, 1)) / (small + like(x, 1));
}

HWY_INLINE Doubles softplus(Doubles x) {
  return wide::clip(x, 0, wide::kInfinity) + log1p(exp(hn::Neg(hn::Abs(x))));
}

HWY_INLINE Doubles erfc(Doubles x) {
  const Doubles size = wide::clip(hn::Abs(x), 0, 28);
  // The square of `high` is exact.
  const Doubles high = wide::from_bits(hn::ShiftLeft<27>(hn::ShiftRight<27>(wide::to_bits(size))));
  const Doubles low_factor = series<4>((high - size) * (high + size), InverseFactorials<0, 1>());
  const Doubles scaled = series<22>((size - like(x, 4)) / (size + like(x, 4)), wide::ScaledTail());
  const Doubles tail = scaled / (size + size + like(x, 1)) * low_factor * exp(hn::Neg(high * high));
  return hn::IfThenElse(x < like(x, 0), like(x, 2) - tail, tail);
}

HWY_INLINE Doubles erf(Doubles x) {
  const Doubles size = wide::clip(hn::Abs(x), 0, 7);
  const Doubles near_zero = size * series<15>(size * size, wide::ErfTerms());
  return hn::CopySign(hn::IfThenElse(size < like(x, 0.75), near_zero, like(x, 1) - erfc(size)), x);
}

/// Computes a function of floats in double precision.
template <class Function, class... Floats>
HWY_INLINE Vector in_doubles(const Function& function, Floats... x) {
  const hn::Half<Tag> half;
  const auto lower = hn::DemoteTo(half, function(hn::PromoteTo(DoubleTag(), hn::LowerHalf(half, x))...));
  const auto upper = hn::DemoteTo(half, function(hn::PromoteTo(DoubleTag(), hn::UpperHalf(half, x))...));
  return hn::Combine(Tag(), upper, lower);
}

}  // namespace weft::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
