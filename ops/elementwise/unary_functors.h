// See functors.h.
#pragma once

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/binary_functors.h"
#include "ops/elementwise/parameter.h"

namespace weft::functor {

#define WEFT_FUNCTOR(Name, Result, expression)      \
  struct Name {                                     \
    template <class T>                              \
    WEFT_HOST_DEVICE Result operator()(T x) const { \
      return static_cast<Result>(expression);       \
    }                                               \
  }

/// One expression for real numbers, and another for complex ones.
#define WEFT_COMPLEX_FUNCTOR(Name, Result, of_real, of_complex)      \
  struct Name {                                                      \
    template <class T>                                               \
    WEFT_HOST_DEVICE Result operator()([[maybe_unused]] T x) const { \
      if constexpr (kIsComplex<T>) {                                 \
        return of_complex;                                           \
      } else {                                                       \
        return static_cast<Result>(of_real);                         \
      }                                                              \
    }                                                                \
  }

template <class T>
WEFT_HOST_DEVICE T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(x);
  } else {
    return is_negative(x) ? wrapping_neg(x) : x;
  }
}

/// Squares of floats cannot overflow a double, so they need hypot only for its rule on infinities.
template <class Real>
WEFT_HOST_DEVICE Real modulus(Complex<Real> z) {
  if (std::is_same_v<Real, double> || is_nan(z)) return std::hypot(z.re, z.im);
  return static_cast<Real>(std::sqrt(double{z.re} * z.re + double{z.im} * z.im));
}

template <class Real>
WEFT_HOST_DEVICE Complex<Real> direction(Complex<Real> z) {
  const Real size = modulus(z);
  return size == 0 ? Complex<Real>(0) : Complex<Real>(z.re / size, z.im / size);
}

template <class T>
WEFT_HOST_DEVICE T unit_clip(T x) {
  return smaller<T>(larger<T>(x, 0), 1);
}

template <class T>
WEFT_HOST_DEVICE T sigmoid(T x) {
  const T small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <class T>
WEFT_HOST_DEVICE T softplus(T x) {
  return larger<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

WEFT_FUNCTOR(Neg, T, wrapping_neg(x));
WEFT_COMPLEX_FUNCTOR(Abs, RealOf<T>, magnitude(x), modulus(x));
WEFT_COMPLEX_FUNCTOR(Sign, T, is_nan(x) ? x : static_cast<T>(int{x > 0} - int{is_negative(x)}), direction(x));
WEFT_FUNCTOR(SignBit, bool, std::signbit(x));
WEFT_FUNCTOR(Square, T, wrapping_mul(x, x));
WEFT_FUNCTOR(Reciprocal, T, T(1) / x);
WEFT_COMPLEX_FUNCTOR(Sqrt, T, std::sqrt(x), complex_sqrt(x));
WEFT_COMPLEX_FUNCTOR(Exp, T, std::exp(x), complex_exp(x));
WEFT_COMPLEX_FUNCTOR(Log, T, std::log(x), complex_log(x));
WEFT_FUNCTOR(Not, T, !x);
WEFT_FUNCTOR(BitNot, T, ~x);
WEFT_FUNCTOR(IsNan, bool, is_nan(x));
WEFT_COMPLEX_FUNCTOR(IsInf, bool, std::isinf(x), std::isinf(x.re) || std::isinf(x.im));
WEFT_COMPLEX_FUNCTOR(IsFinite, bool, std::isfinite(x), std::isfinite(x.re) && std::isfinite(x.im));
WEFT_COMPLEX_FUNCTOR(RealPart, RealOf<T>, x, x.re);
WEFT_COMPLEX_FUNCTOR(ImagPart, RealOf<T>, 0, x.im);
WEFT_COMPLEX_FUNCTOR(Conj, T, x, conj(x));
WEFT_COMPLEX_FUNCTOR(Angle, RealOf<T>, std::atan2(T(0), x), std::atan2(x.im, x.re));

WEFT_FUNCTOR(Relu, T, is_negative(x) ? 0 : x);

#define WEFT_REAL_OP(name, Functor, expression, text) WEFT_FUNCTOR(Functor, T, expression);
#include "ops/elementwise/real_ops.def"
#undef WEFT_REAL_OP

#undef WEFT_FUNCTOR
#undef WEFT_COMPLEX_FUNCTOR

struct Gelu {
  explicit Gelu(const Attributes& attrs) : approximate(attrs.get_string("approximate") == "tanh") {}

  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    constexpr T kSqrtHalf = 0.7071067811865476;
    constexpr T kSqrtEightOverPi = 1.5957691216057308;
    return x * (approximate ? sigmoid(kSqrtEightOverPi * x * (1 + T(0.044715) * x * x))
                            : std::erfc(-x * kSqrtHalf) / 2);
  }

  bool approximate;
};

struct HardSigmoid : WithAlpha {
  explicit HardSigmoid(const Attributes& attrs) : WithAlpha(attrs), beta(attrs.at("beta")) {}

  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return unit_clip(alpha.as<T>() * x + beta.as<T>());
  }

  Parameter beta;
};

struct Elu : WithAlpha {
  using WithAlpha::WithAlpha;

  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return x < 0 ? alpha.as<T>() * std::expm1(x) : x;
  }
};

/// A binary functor whose second operand is the attribute `alpha`.
template <class Binary>
struct BoundToAlpha : WithAlpha {
  using WithAlpha::WithAlpha;

  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return Binary()(x, alpha.as<T>());
  }
};

using LeakyRelu = BoundToAlpha<Prelu>;
using Scale = BoundToAlpha<Mul>;
using AddScalar = BoundToAlpha<Add>;
using PowScalar = BoundToAlpha<Pow>;

}  // namespace weft::functor
