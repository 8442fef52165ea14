#include "ops/simd/signal/spectrum.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/signal/spectrum.cpp"
#include "ops/simd/per_target.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {
namespace {

/// Vectors of interleaved complex numbers.
template <class Real>
struct Pairs {
  using Tag = hn::ScalableTag<Real>;
  using Vector = hn::Vec<Tag>;
  static constexpr int64_t kCount = hn::MaxLanes(Tag()) / 2;

  static Vector load(const Complex<Real>* x) { return hn::LoadU(Tag(), &x->re); }
  static void store(Vector v, Complex<Real>* y) { hn::StoreU(v, Tag(), &y->re); }
  static Vector swap_parts(Vector v) {
    if constexpr (sizeof(Real) == sizeof(float)) {
      return hn::Shuffle2301(v);
    } else {
      return hn::Shuffle01(v);
    }
  }
  static Vector times_i(Vector v) { return hn::OddEven(swap_parts(v), hn::Neg(swap_parts(v))); }
  static Vector multiply(Vector a, Vector b) {
    return hn::MulAdd(a, hn::DupEven(b), hn::Mul(times_i(a), hn::DupOdd(b)));
  }
  /// The conjugates, last first.
  static Vector mirror(Vector v) {
    const Vector reversed = swap_parts(hn::Reverse(Tag(), v));
    return hn::OddEven(hn::Neg(reversed), reversed);
  }
};

template <class Real>
void scale(Real* x, Real factor, int64_t count) {
  const hn::ScalableTag<Real> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreU(hn::Mul(hn::LoadU(d, x + i), hn::Set(d, factor)), d, x + i);
  for (; i < count; ++i) x[i] *= factor;
}

template <class Real>
Real inner_product(const Real* a, const Real* b, int64_t count) {
  const hn::CappedTag<Real, 8> d;  // Most filters are short.
  constexpr int64_t kLanes = hn::MaxLanes(d);
  auto sums = hn::Zero(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) sums = hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), sums);
  Real rest = 0;
  for (; i < count; ++i) rest += a[i] * b[i];
  return hn::GetLane(hn::SumOfLanes(d, sums)) + rest;
}

template <class Real>
void multiply_real(const Real* a, const Real* b, Real* y, int64_t count) {
  const hn::ScalableTag<Real> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreU(hn::Mul(hn::LoadU(d, a + i), hn::LoadU(d, b + i)), d, y + i);
  for (; i < count; ++i) y[i] = a[i] * b[i];
}

template <class Real>
void multiply_complex(const Complex<Real>* a, const Complex<Real>* b, Complex<Real>* y, int64_t count) {
  using P = Pairs<Real>;
  int64_t i = 0;
  for (; i + P::kCount <= count; i += P::kCount) P::store(P::multiply(P::load(a + i), P::load(b + i)), y + i);
  for (; i < count; ++i) y[i] = a[i] * b[i];
}

// Works inwards from both ends. The last vectors may overlap in the middle.
template <class Real>
void unmix(const Complex<Real>* x, const Complex<Real>* twiddles, Real factor, Complex<Real>* y,
           int64_t half) {
  using P = Pairs<Real>;
  const auto factors = hn::Set(typename P::Tag(), factor);
  int64_t k = 1;
  for (; 2 * k <= half && k + P::kCount <= half; k += P::kCount) {
    const int64_t opposite = half - k - P::kCount + 1;
    const auto near = hn::Mul(P::load(x + k), factors);
    const auto far = hn::Mul(P::mirror(P::load(x + opposite)), factors);
    const auto sum = hn::Add(near, far);
    const auto turned = P::multiply(hn::Sub(near, far), P::load(twiddles + k));
    P::store(P::mirror(hn::Sub(sum, turned)), y + opposite);
    P::store(hn::Add(sum, turned), y + k);
  }
  for (; 2 * k <= half; ++k) {
    const Complex<Real> sum = (x[k] + conj(x[half - k])) * factor;
    const Complex<Real> turned = (x[k] - conj(x[half - k])) * factor * twiddles[k];
    y[half - k] = conj(sum - turned);
    y[k] = sum + turned;
  }
}

}  // namespace
}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

template <class Real>
void scale(Real* x, Real factor, int64_t count) {
  WEFT_SIMD_DISPATCH(scale<Real>)(x, factor, count);
}

template <class Real>
Real inner_product(const Real* a, const Real* b, int64_t count) {
  return WEFT_SIMD_DISPATCH(inner_product<Real>)(a, b, count);
}

template <class Real>
void multiply_real(const Real* a, const Real* b, Real* y, int64_t count) {
  WEFT_SIMD_DISPATCH(multiply_real<Real>)(a, b, y, count);
}

template <class Real>
void multiply_complex(const Complex<Real>* a, const Complex<Real>* b, Complex<Real>* y, int64_t count) {
  WEFT_SIMD_DISPATCH(multiply_complex<Real>)(a, b, y, count);
}

template <class Real>
void unmix(const Complex<Real>* x, const Complex<Real>* twiddles, Real factor, Complex<Real>* y,
           int64_t half) {
  WEFT_SIMD_DISPATCH(unmix<Real>)(x, twiddles, factor, y, half);
}

template void scale(float*, float, int64_t);
template void scale(double*, double, int64_t);
template float inner_product(const float*, const float*, int64_t);
template double inner_product(const double*, const double*, int64_t);
template void multiply_real(const float*, const float*, float*, int64_t);
template void multiply_real(const double*, const double*, double*, int64_t);
template void multiply_complex(const Complex64*, const Complex64*, Complex64*, int64_t);
template void multiply_complex(const Complex128*, const Complex128*, Complex128*, int64_t);
template void unmix(const Complex64*, const Complex64*, float, Complex64*, int64_t);
template void unmix(const Complex128*, const Complex128*, double, Complex128*, int64_t);

}  // namespace weft::simd
#endif
