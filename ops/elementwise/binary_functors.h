// See functors.h.
#pragma once

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/parameter.h"

namespace weft::functor {

#define WEFT_FUNCTOR(Name, Result, expression)           \
  struct Name {                                          \
    template <class T>                                   \
    WEFT_HOST_DEVICE Result operator()(T a, T b) const { \
      return static_cast<Result>(expression);            \
    }                                                    \
  }

template <class T>
WEFT_HOST_DEVICE bool shifts_everything_out(T distance) {
  return static_cast<uint64_t>(distance) >= 8 * sizeof(T);
}

WEFT_FUNCTOR(Add, T, wrapping_add(a, b));
WEFT_FUNCTOR(Sub, T, wrapping_sub(a, b));
WEFT_FUNCTOR(Mul, T, wrapping_mul(a, b));
WEFT_FUNCTOR(Min, T, smaller(a, b));
WEFT_FUNCTOR(Max, T, larger(a, b));
WEFT_FUNCTOR(Atan2, T, std::atan2(a, b));
WEFT_FUNCTOR(Prelu, T, is_negative(a) ? wrapping_mul(a, b) : a);
WEFT_FUNCTOR(Equal, bool, a == b);
WEFT_FUNCTOR(NotEqual, bool, !(a == b));
WEFT_FUNCTOR(Less, bool, a < b);
WEFT_FUNCTOR(LessEqual, bool, a <= b);
WEFT_FUNCTOR(Greater, bool, a > b);
WEFT_FUNCTOR(GreaterEqual, bool, a >= b);
WEFT_FUNCTOR(And, T, (a & b));
WEFT_FUNCTOR(Or, T, a | b);
WEFT_FUNCTOR(Xor, T, a ^ b);
WEFT_FUNCTOR(ShiftLeft, T, shifts_everything_out(b) ? 0 : static_cast<Modular<T>>(a) << b);
WEFT_FUNCTOR(ShiftRight, T, shifts_everything_out(b) ? static_cast<T>(is_negative(a) ? -1 : 0) : a >> b);
WEFT_FUNCTOR(MakeComplex, Complex<T>, Complex<T>(a, b));

#undef WEFT_FUNCTOR

struct Division {
  template <class T>
  WEFT_HOST_DEVICE static bool divides_by_zero(T /*a*/, T b) {
    return kIsInteger<T> && b == T(0);
  }

  /// Whether the processor could trap: on 0, and on -1 under the smallest integer.
  template <class T>
  WEFT_HOST_DEVICE static bool is_hazard(T b) {
    return b == 0 || (is_negative(b) && b == static_cast<T>(-1));
  }
};

/// Integer quotients are rounded towards zero.
struct Div : Division {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    if constexpr (kIsInteger<T>) {
      if (is_hazard(b)) return wrapping_mul(a, b);
    }
    return static_cast<T>(a / b);
  }
};

/// The remainder that has the sign of the dividend.
struct Fmod : Division {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    if constexpr (kIsInteger<T>) {
      return static_cast<T>(is_hazard(b) ? 0 : a % b);
    } else {
      return std::fmod(a, b);
    }
  }
};

/// The remainder that has the sign of the divisor.
struct Mod : Division {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    const T rest = Fmod()(a, b);
    if (rest == 0) return static_cast<T>(std::copysign(0.0, b));
    return is_negative(rest) != is_negative(b) ? wrapping_add(rest, b) : rest;
  }
};

struct FloorDiv : Division {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    const T rest = Fmod()(a, b);
    const T excess = rest != 0 && is_negative(rest) != is_negative(b) ? 1 : 0;
    if constexpr (kIsInteger<T>) {
      return wrapping_sub(Div()(a, b), excess);
    } else {
      // Flooring a / b would be wrong where that quotient was rounded up to a whole number.
      return b == 0 ? a / b : std::copysign(std::rint((a - rest) / b) - excess, a / b);
    }
  }
};

/// A negative power of an integer is rounded towards zero.
struct Pow {
  template <class T>
  WEFT_HOST_DEVICE static bool divides_by_zero(T a, T b) {
    return kIsInteger<T> && a == T(0) && is_negative(b);
  }

  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    if constexpr (kIsComplex<T>) {
      return complex_pow(a, b);
    } else if constexpr (kIsInteger<T>) {
      if (is_negative(b) && a != 1 && a != static_cast<T>(-1)) return 0;
      return raised(a, static_cast<uint64_t>(b));
    } else {
      return std::pow(a, b);
    }
  }
};

struct Axpy : WithAlpha {
  using WithAlpha::WithAlpha;

  template <class T>
  WEFT_HOST_DEVICE T operator()(T x, T y) const {
    return wrapping_add(wrapping_mul(alpha.as<T>(), x), y);
  }
};

}  // namespace weft::functor
