// The small steps of Fourier transforms and filters, for float and double.
#pragma once

#include <cstdint>

#include "ops/core/tensor/scalars.h"

namespace weft::simd {

template <class Real>
void scale(Real* x, Real factor, int64_t count);

/// In these two, y may be a.
template <class Real>
void multiply_real(const Real* a, const Real* b, Real* y, int64_t count);
template <class Real>
void multiply_complex(const Complex<Real>* a, const Complex<Real>* b, Complex<Real>* y, int64_t count);

template <class Real>
Real inner_product(const Real* a, const Real* b, int64_t count);

/// Goes between the spectrum of 2·half reals and that of the `half` complex numbers made of their pairs. For
/// 0 < k < half, with m = conj(x[half - k]):  y[k] = factor·((x[k] + m) + twiddles[k]·(x[k] - m)).
template <class Real>
void unmix(const Complex<Real>* x, const Complex<Real>* twiddles, Real factor, Complex<Real>* y,
           int64_t half);

/// How many twiddles unmix reads. Symmetry gives it the rest.
constexpr int64_t unmixing_twiddles(int64_t half) { return half / 2 + 8; }

}  // namespace weft::simd
