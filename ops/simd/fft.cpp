#include "ops/simd/fft.h"

#include <array>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/fft.cpp"
#include "ops/simd/tile-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::fft {
namespace {

/// The cosine and the sine of k / kRadix turns.
template <int kRadix>
constexpr std::array<double, 2> unit_root(int k) {
  const double angle = 2 * std::numbers::pi * (2 * k > kRadix ? k - kRadix : k) / kRadix;
  std::array<long double, 2> sums{};
  long double term = 1;
  for (int i = 0; i < 40; term *= angle / static_cast<long double>(++i))
    sums[i % 2] += i % 4 < 2 ? term : -term;
  return {static_cast<double>(sums[0]), static_cast<double>(sums[1])};
}

/// Vectors hold whole complex numbers, each part after the other.
template <class Real>
class Butterflies {
 public:
  using D = hn::ScalableTag<Real>;
  using V = hn::Vec<D>;

  HWY_INLINE explicit Butterflies(bool inverse)
      : real_signs_(hn::OddEven(hn::Zero(D()), hn::SignBit(D()))),
        turn_signs_(inverse ? real_signs_ : hn::Xor(real_signs_, hn::SignBit(D()))) {}

  static HWY_INLINE V number(double value) { return hn::Set(D(), static_cast<Real>(value)); }
  /// `re` and `im` have the part in both lanes of a number.
  HWY_INLINE V times(V z, V re, V im) const {
    return hn::MulAdd(z, re, hn::Reverse2(D(), z) * (im ^ real_signs_));
  }

  template <int kRadix>
  HWY_INLINE void transform(V (&a)[kRadix]) const {
    if constexpr (kRadix % 2 != 0) {
      transform_odd(a);
    } else if constexpr (kRadix == 2) {
      const V sum = a[0] + a[1];
      a[1] = a[0] - a[1];
      a[0] = sum;
    } else {
      constexpr int kHalf = kRadix / 2;
      V even[kHalf];
      V odd[kHalf];
      WEFT_UNROLLED for (int k = 0; k < kHalf; ++k) {
        even[k] = a[k] + a[kHalf + k];
        const V z = a[k] - a[kHalf + k];
        const V root_half = number(std::numbers::sqrt2 / 2);
        const int eighths = 8 * k / kRadix;
        odd[k] = eighths == 0   ? z
                 : eighths == 2 ? turned(z)
                                : (eighths == 1 ? turned(z) + z : turned(z) - z) * root_half;
      }
      transform(even);
      transform(odd);
      WEFT_UNROLLED for (int k = 0; k < kRadix; ++k) a[k] = k % 2 == 0 ? even[k / 2] : odd[k / 2];
    }
  }

 private:
  /// By a quarter turn, in the transform's direction.
  HWY_INLINE V turned(V z) const { return hn::Reverse2(D(), z) ^ turn_signs_; }

  template <int kRadix>
  HWY_INLINE void transform_odd(V (&a)[kRadix]) const {
    constexpr int kPairs = kRadix / 2;
    static constexpr auto kRoots = [] {
      std::array<std::array<double, 2>, kRadix> roots{};
      for (int k = 0; k < kRadix; ++k) roots[k] = unit_root<kRadix>(k);
      return roots;
    }();
    V sums[kPairs];
    V differences[kPairs];
    const V first = a[0];
    WEFT_UNROLLED for (int j = 0; j < kPairs; ++j) {
      sums[j] = a[j + 1] + a[kRadix - 1 - j];
      differences[j] = turned(a[j + 1] - a[kRadix - 1 - j]);
      a[0] += sums[j];
    }
    WEFT_UNROLLED for (int k = 1; k <= kPairs; ++k) {
      V symmetric = hn::MulAdd(sums[0], number(kRoots[k][0]), first);
      V opposite = differences[0] * number(kRoots[k][1]);
      WEFT_UNROLLED for (int j = 1; j < kPairs; ++j) {
        symmetric = hn::MulAdd(sums[j], number(kRoots[(j + 1) * k % kRadix][0]), symmetric);
        opposite = hn::MulAdd(differences[j], number(kRoots[(j + 1) * k % kRadix][1]), opposite);
      }
      a[k] = symmetric + opposite;
      a[kRadix - k] = symmetric - opposite;
    }
  }

  V real_signs_;
  V turn_signs_;
};

/// `done` is the product of the earlier radices, and `left` of the later. Strides count reals.
template <class Real>
struct Pass {
  const Real* x;
  int64_t x_stride;
  Real* y;
  int64_t y_stride;
  int64_t done;
  int64_t left;
  const Complex<Real>* twiddles;
  const Real* factors;
  bool inverse;
};

template <class Real, int kRadix>
void run_pass(const Pass<Real> pass) {
  using D = typename Butterflies<Real>::D;
  const Butterflies<Real> butterflies(pass.inverse);
  const int64_t x_step = pass.done * pass.left * pass.x_stride;
  const int64_t y_step = pass.done * pass.y_stride;
  for (int64_t p = 0; p < pass.left; ++p) {
    const Complex<Real>* twiddles = pass.twiddles + p * (kRadix - 1);
    const Real* x = pass.x + p * pass.done * pass.x_stride;
    Real* y = pass.y + p * kRadix * y_step;
    for (int64_t q = 0; q < pass.done; ++q, x += pass.x_stride, y += pass.y_stride) {
      hn::Vec<D> a[kRadix];
      WEFT_UNROLLED for (int k = 0; k < kRadix; ++k) a[k] = hn::LoadU(D(), x + k * x_step);
      butterflies.transform(a);
      if (p > 0) {
        WEFT_UNROLLED for (int k = 1; k < kRadix; ++k) a[k] =
            butterflies.times(a[k], hn::Set(D(), twiddles[k - 1].re), hn::Set(D(), twiddles[k - 1].im));
      } else if (pass.factors != nullptr) {
        WEFT_UNROLLED for (int k = 0; k < kRadix; ++k) {
          const auto factor = hn::LoadU(D(), pass.factors + (q + k * pass.done) * hn::MaxLanes(D()));
          a[k] = butterflies.times(a[k], hn::DupEven(factor), hn::DupOdd(factor));
        }
      }
      WEFT_UNROLLED for (int k = 0; k < kRadix; ++k) hn::StoreU(a[k], D(), y + k * y_step);
    }
  }
}

}  // namespace

template <class Real>
void transform_columns(const ColumnTransform<Real>& transform, const ColumnOperands<Real>& operands) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<Real>());
  static constexpr std::array<void (*)(Pass<Real>), 9> kPasses{
      nullptr,           nullptr, run_pass<Real, 2>, run_pass<Real, 3>, run_pass<Real, 4>,
      run_pass<Real, 5>, nullptr, run_pass<Real, 7>, run_pass<Real, 8>};
  Pass<Real> pass{&operands.x->re, 2 * operands.x_stride, nullptr, 0, 1, transform.n, transform.twiddles,
                  nullptr,         transform.inverse};
  int64_t buffer = 0;
  for (const int radix : transform.radices) {
    pass.left = static_cast<int>(pass.left) / radix;
    // The last pass reads the places that it writes, and so may work in place.
    const bool last = pass.left == 1;
    pass.y = last ? &operands.y->re : &operands.buffers->re + buffer * transform.n * kLanes;
    pass.y_stride = last ? 2 * operands.y_stride : kLanes;
    if (last && operands.factors != nullptr) pass.factors = &operands.factors->re;
    kPasses[radix](pass);
    pass.x = pass.y;
    pass.x_stride = pass.y_stride;
    pass.done *= radix;
    pass.twiddles += pass.left * (radix - 1);
    buffer ^= 1;
  }
}

}  // namespace weft::simd::HWY_NAMESPACE::fft
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

void transform_columns(const ColumnTransform<float>& transform, const ColumnOperands<float>& operands) {
  WEFT_SIMD_DISPATCH(fft::transform_columns<float>)(transform, operands);
}

void transform_columns(const ColumnTransform<double>& transform, const ColumnOperands<double>& operands) {
  WEFT_SIMD_DISPATCH(fft::transform_columns<double>)(transform, operands);
}

}  // namespace weft::simd
#endif
