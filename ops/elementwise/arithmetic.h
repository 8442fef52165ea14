// Arithmetic that is defined for every value, in both CPU and CUDA code.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ops/core/tensor/scalars.h"

namespace weft {

template <class T>
constexpr bool kIsInteger = std::is_integral_v<T> && !std::is_same_v<T, bool>;

/// The type in which T's arithmetic wraps round: unsigned, and too wide to be promoted to int.
template <class T>
using Modular = std::conditional_t<kIsInteger<T>, std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>, T>;

template <class T>
WEFT_HOST_DEVICE T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Modular<T>>(a) + static_cast<Modular<T>>(b));
}

template <class T>
WEFT_HOST_DEVICE T wrapping_sub(T a, T b) {
  return static_cast<T>(static_cast<Modular<T>>(a) - static_cast<Modular<T>>(b));
}

template <class T>
WEFT_HOST_DEVICE T wrapping_mul(T a, T b) {
  return static_cast<T>(static_cast<Modular<T>>(a) * static_cast<Modular<T>>(b));
}

template <class T>
WEFT_HOST_DEVICE T wrapping_neg(T x) {
  return static_cast<T>(-static_cast<Modular<T>>(x));
}

template <class T>
WEFT_HOST_DEVICE bool is_negative([[maybe_unused]] T x) {
  if constexpr (std::is_signed_v<T>) {
    return x < 0;
  } else {
    return false;
  }
}

template <class T>
WEFT_HOST_DEVICE bool is_nan([[maybe_unused]] T x) {
  if constexpr (kIsComplex<T>) {
    return std::isnan(x.re) || std::isnan(x.im);
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(x);
  } else {
    return false;
  }
}

/// These two give a NaN if either operand is one.
template <class T>
WEFT_HOST_DEVICE T smaller(T a, T b) {
  return b < a || is_nan(b) ? b : a;
}

template <class T>
WEFT_HOST_DEVICE T larger(T a, T b) {
  return b > a || is_nan(b) ? b : a;
}

template <class T>
WEFT_HOST_DEVICE T raised(T base, uint64_t exponent) {
  T result = 1;
  for (; exponent != 0; exponent >>= 1U, base = wrapping_mul(base, base)) {
    if ((exponent & 1U) != 0) result = wrapping_mul(result, base);
  }
  return result;
}

template <class Real>
WEFT_HOST_DEVICE Complex<Real> complex_exp(Complex<Real> z) {
  const Real size = std::exp(z.re);
  if (z.im == 0) return {size, z.im};
  if (size == 0 && !std::isfinite(z.im)) return {0, 0};
  if (!std::isinf(size)) return {size * std::cos(z.im), size * std::sin(z.im)};
  const Real root = std::exp(z.re / 2);  // The parts may be finite although the size is not.
  return {root * std::cos(z.im) * root, root * std::sin(z.im) * root};
}

template <class Real>
WEFT_HOST_DEVICE Complex<Real> complex_log(Complex<Real> z) {
  return {std::log(std::hypot(z.re, z.im)), std::atan2(z.im, z.re)};
}

template <class Real>
WEFT_HOST_DEVICE Complex<Real> complex_sqrt(Complex<Real> z) {
  if (z.re == 0 && z.im == 0) return {0, z.im};
  if (std::isinf(z.im)) return {std::abs(z.im), z.im};
  const Real scale =
      std::abs(z.re) > 1 || std::abs(z.im) > 1 ? 0.25 : 4;  // Away from overflow and underflow.
  const Real sum = std::abs(z.re * scale) + std::hypot(z.re * scale, z.im * scale);
  const Real major = std::sqrt(sum / 2) / std::sqrt(scale);
  const Real minor = std::abs(z.im) / (2 * major);
  return z.re >= 0 ? Complex<Real>(major, std::copysign(minor, z.im))
                   : Complex<Real>(minor, std::copysign(major, z.im));
}

/// Small whole exponents are multiplied out, which keeps i² exactly −1.
template <class Real>
WEFT_HOST_DEVICE Complex<Real> complex_pow(Complex<Real> base, Complex<Real> exponent) {
  if (exponent.im == 0 && std::abs(exponent.re) <= 64 && exponent.re == std::trunc(exponent.re)) {
    const Complex<Real> power = raised(base, static_cast<uint64_t>(std::abs(exponent.re)));
    return exponent.re < 0 ? Complex<Real>(1) / power : power;
  }
  if (base == Complex<Real>(0) && exponent.re > 0) return 0;
  return complex_exp(exponent * complex_log(base));
}

/// The first of `count` ascending numbers that is above x, or `count`. Device code lacks std::upper_bound.
template <class T>
WEFT_HOST_DEVICE int64_t first_above(const T* numbers, int64_t count, T x) {
  int64_t first = 0;
  while (count > 0) {
    const int64_t half = count / 2;
    const bool above = x < numbers[first + half];
    first += above ? 0 : half + 1;
    count = above ? half : count - half - 1;
  }
  return first;
}

}  // namespace weft
