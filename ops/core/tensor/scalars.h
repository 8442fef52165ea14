// The element types that C++ lacks, usable in both CPU and CUDA code.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#define WEFT_HOST_DEVICE __host__ __device__
#else
#define WEFT_HOST_DEVICE
#endif

namespace weft {

template <class To, class From>
WEFT_HOST_DEVICE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

/// IEEE binary16. Storage only: compute in float. Narrowing rounds to nearest, ties to even.
struct Float16 {
  uint16_t bits;

  Float16() = default;
  WEFT_HOST_DEVICE explicit Float16(float value) : bits(narrow(bits_as<uint32_t>(value))) {}

  WEFT_HOST_DEVICE operator float() const {
    const uint32_t sign = (bits & 0x8000U) << 16U;
    const uint32_t rest = bits & 0x7fffU;
    if (rest >= 0x7c00) return bits_as<float>(sign | 0x7f800000U | rest << 13U);
    if (rest >= 0x0400) return bits_as<float>(sign | ((rest << 13U) + kExponentShift));
    return bits_as<float>(sign | bits_as<uint32_t>(static_cast<float>(rest) * 0x1p-24F));
  }

 private:
  static constexpr uint32_t kExponentShift = (127U - 15U) << 23U;

  WEFT_HOST_DEVICE static uint16_t narrow(uint32_t wide) {
    const uint32_t sign = (wide >> 16U) & 0x8000U;
    const uint32_t rest = wide & 0x7fffffffU;
    if (rest > 0x7f800000) return static_cast<uint16_t>(sign | 0x7e00U);
    if (rest >= 0x477ff000)
      return static_cast<uint16_t>(sign | 0x7c00U);  // 65520 and above round to infinity
    if (rest <
        0x38800000) {  // Subnormal. Floats in [0.5, 1) are 2^-24 apart, so the addition does the rounding.
      return static_cast<uint16_t>(sign | (bits_as<uint32_t>(bits_as<float>(rest) + 0.5F) & 0x7ffU));
    }
    return static_cast<uint16_t>(sign | (rest - kExponentShift + 0xfffU + ((rest >> 13U) & 1U)) >> 13U);
  }
};

/// The upper half of a float. Storage only. Narrowing rounds to nearest, ties to even.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  WEFT_HOST_DEVICE explicit BFloat16(float value) : bits(narrow(bits_as<uint32_t>(value))) {}
  WEFT_HOST_DEVICE operator float() const { return bits_as<float>(uint32_t{bits} << 16U); }

 private:
  WEFT_HOST_DEVICE static uint16_t narrow(uint32_t wide) {
    if ((wide & 0x7fffffffU) > 0x7f800000) return static_cast<uint16_t>(wide >> 16U | 0x40U);
    return static_cast<uint16_t>((wide + 0x7fffU + ((wide >> 16U) & 1U)) >> 16U);
  }
};

/// Laid out like std::complex, which device code cannot use and which is slow to compile.
template <class Real>
struct Complex {
  Real re;
  Real im;

  Complex() = default;
  WEFT_HOST_DEVICE constexpr Complex(Real real, Real imaginary = 0) : re(real), im(imaginary) {}

  WEFT_HOST_DEVICE friend constexpr Complex conj(Complex a) { return {a.re, -a.im}; }
  WEFT_HOST_DEVICE friend constexpr Complex operator-(Complex a) { return {-a.re, -a.im}; }
  WEFT_HOST_DEVICE friend constexpr Complex operator+(Complex a, Complex b) {
    return {a.re + b.re, a.im + b.im};
  }
  WEFT_HOST_DEVICE friend constexpr Complex operator-(Complex a, Complex b) {
    return {a.re - b.re, a.im - b.im};
  }
  WEFT_HOST_DEVICE friend constexpr Complex operator*(Complex a, Real b) { return {a.re * b, a.im * b}; }
  WEFT_HOST_DEVICE friend constexpr Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  /// Smith's method, which avoids overflow in the denominator's square.
  WEFT_HOST_DEVICE friend constexpr Complex operator/(Complex a, Complex b) {
    if (b.re == 0 && b.im == 0) return {a.re / (b.re * b.re), a.im / (b.re * b.re)};
    if (b.re < 0 ? -b.re < b.im || b.re > b.im : b.re < b.im || -b.re > b.im) {
      const Real ratio = b.re / b.im;
      return Complex{a.re * ratio + a.im, a.im * ratio - a.re} * (1 / (b.re * ratio + b.im));
    }
    const Real ratio = b.im / b.re;
    return Complex{a.re + a.im * ratio, a.im - a.re * ratio} * (1 / (b.re + b.im * ratio));
  }
  WEFT_HOST_DEVICE friend constexpr bool operator==(Complex a, Complex b) {
    return a.re == b.re && a.im == b.im;
  }
  WEFT_HOST_DEVICE constexpr Complex& operator+=(Complex other) { return *this = *this + other; }
  WEFT_HOST_DEVICE constexpr Complex& operator*=(Complex other) { return *this = *this * other; }
};

using Complex64 = Complex<float>;
using Complex128 = Complex<double>;

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
constexpr bool kIsComplex = std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>;

/// The type in which to compute on T.
template <class T>
using Widened = std::conditional_t<kIsHalf<T>, float, T>;
/// The type of a complex T's parts, else T.
template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, Complex64>, float,
                                  std::conditional_t<std::is_same_v<T, Complex128>, double, T>>;

}  // namespace weft
