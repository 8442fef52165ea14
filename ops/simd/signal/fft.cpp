#include "ops/simd/signal/fft.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numbers>
#include <utility>

#include "ops/core/loops/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/signal/fft.cpp"
#include "ops/simd/integer/bytes-inl.h"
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

template <int kRadix>
constexpr auto kRoots = [] {
  std::array<std::array<double, 2>, kRadix> roots{};
  for (int k = 0; k < kRadix; ++k) roots[k] = unit_root<kRadix>(k);
  return roots;
}();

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
        const auto [cosine, sine] = kRoots<kRadix>[k];
        odd[k] = k == 0            ? z
                 : 4 * k == kRadix ? turned(z)
                                   : hn::MulAdd(z, number(cosine), turned(z) * number(sine));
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
    V sums[kPairs];
    V differences[kPairs];
    const V first = a[0];
    WEFT_UNROLLED for (int j = 0; j < kPairs; ++j) {
      sums[j] = a[j + 1] + a[kRadix - 1 - j];
      differences[j] = turned(a[j + 1] - a[kRadix - 1 - j]);
      a[0] += sums[j];
    }
    WEFT_UNROLLED for (int k = 1; k <= kPairs; ++k) {
      V symmetric = hn::MulAdd(sums[0], number(kRoots<kRadix>[k][0]), first);
      V opposite = differences[0] * number(kRoots<kRadix>[k][1]);
      WEFT_UNROLLED for (int j = 1; j < kPairs; ++j) {
        symmetric = hn::MulAdd(sums[j], number(kRoots<kRadix>[(j + 1) * k % kRadix][0]), symmetric);
        opposite = hn::MulAdd(differences[j], number(kRoots<kRadix>[(j + 1) * k % kRadix][1]), opposite);
      }
      a[k] = symmetric + opposite;
      a[kRadix - k] = symmetric - opposite;
    }
  }

  V real_signs_;
  V turn_signs_;
};

template <class Real>
constexpr int64_t kWidth = hn::MaxLanes(hn::ScalableTag<Real>()) / 2;

/// A vector of columns.
template <class Real>
struct Strip {
  HWY_INLINE Real* row(int64_t index) const { return &(data + index * stride)->re; }

  Complex<Real>* data;
  int64_t stride;
};

/// Short lines come in groups, each of which usually follows the last in memory. Fetching the next group a
/// little at a time hides the wait for it.
struct NextGroup {
  HWY_INLINE void fetch(int lines) {
    if (done >= bytes) return;
    WEFT_UNROLLED for (int i = 0; i < lines; ++i, done += kLineBytes) {
      fetch_line<Cache::kL2>(input + bytes + done);
      fetch_line<Cache::kL2>(output + bytes + done);
    }
  }

  uintptr_t input;
  uintptr_t output;
  int64_t bytes;
  int64_t done = 0;
};

/// `done` is the product of the earlier radices, and `left` of the later.
template <int kRadix, class Real>
HWY_INLINE void run_pass(const Butterflies<Real>& butterflies, Strip<Real> x, Strip<Real> y, int64_t done,
                         int64_t left, const Complex<Real>* twiddles, const Complex<Real>* factors,
                         NextGroup& next) {
  using D = typename Butterflies<Real>::D;
  for (int64_t p = 0; p < left; ++p, twiddles += kRadix - 1) {
    for (int64_t q = 0; q < done; ++q) {
      hn::Vec<D> a[kRadix];
      const Strip<Real> from{x.data + (p * done + q) * x.stride, done * left * x.stride};
      const Strip<Real> to{y.data + (p * kRadix * done + q) * y.stride, done * y.stride};
      WEFT_UNROLLED for (int k = 0; k < kRadix; ++k) a[k] = hn::LoadU(D(), from.row(k));
      next.fetch((kRadix * sizeof(a[0]) + 3 * kLineBytes - 1) / (3 * kLineBytes));
      butterflies.transform(a);
      if (p > 0) {
        WEFT_UNROLLED for (int k = 1; k < kRadix; ++k) a[k] =
            butterflies.times(a[k], hn::Set(D(), twiddles[k - 1].re), hn::Set(D(), twiddles[k - 1].im));
      } else if (factors != nullptr) {
        WEFT_UNROLLED for (int k = 0; k < kRadix; ++k) {
          const auto factor = hn::LoadU(D(), &factors[(q + k * done) * kWidth<Real>].re);
          a[k] = butterflies.times(a[k], hn::DupEven(factor), hn::DupOdd(factor));
        }
      }
      WEFT_UNROLLED for (int k = 0; k < kRadix; ++k) hn::StoreU(a[k], D(), to.row(k));
    }
  }
}

using Words [[gnu::vector_size(tile::kLanes * sizeof(float))]] = double;
constexpr size_t kWords = sizeof(Words) / sizeof(double);

/// Exchanges the odd runs of kRun words in `a` with the even ones in `b`.
template <size_t kRun, size_t... kWord>
HWY_INLINE void exchange(Words& a, Words& b, std::index_sequence<kWord...> /*words*/) {
  const Words even = __builtin_shufflevector(a, b, (kWord & kRun ? kWords + kWord - kRun : kWord)...);
  b = __builtin_shufflevector(a, b, (kWord & kRun ? kWords + kWord : kWord + kRun)...);
  a = even;
}

template <int kDistance = 1, int kSize>
HWY_INLINE void transpose(Words (&square)[kSize]) {
  if constexpr (kDistance < kSize) {
    WEFT_UNROLLED for (int i = 0; i < kSize; ++i) {
      if ((i & kDistance) == 0)
        exchange<kDistance * kWords / kSize>(square[i], square[i + kDistance],
                                             std::make_index_sequence<kWords>());
    }
    transpose<2 * kDistance>(square);
  }
}

/// Copies `count` columns between a matrix and a dense strip.
template <bool kToStrip, class Real>
HWY_INLINE void stage(Complex<Real>* matrix, MatrixStrides strides, Complex<Real>* strip, int64_t rows,
                      int64_t count) {
  constexpr int64_t kSide = kWidth<Real>;
  if (strides.row == 1 && rows >= kSide) {
    // The last square overlaps its neighbour, and the last column stands in for those beyond it.
    for (int64_t next = 0; next < rows; next += kSide) {
      const int64_t row = std::min(next, rows - kSide);
      const auto place = [&](bool in_strip, int64_t i) {
        return in_strip ? strip + (row + i) * kSide : matrix + row + std::min(i, count - 1) * strides.column;
      };
      Words square[kSide];
      WEFT_UNROLLED for (int64_t i = 0; i < kSide; ++i)
          std::memcpy(&square[i], place(!kToStrip, i), sizeof(Words));
      transpose(square);
      WEFT_UNROLLED for (int64_t i = kSide - 1; i >= 0; --i)
          std::memcpy(static_cast<void*>(place(kToStrip, i)), &square[i], sizeof(Words));
    }
    return;
  }
  if (strides.column == 1) {
    const bytes::FirstLanes<hn::ScalableTag<Real>> present(2 * count);
    for (int64_t row = 0; row < rows; ++row) {
      Real* place = &matrix[row * strides.row].re;
      if constexpr (kToStrip) {
        hn::StoreU(present.load(place), hn::ScalableTag<Real>(), &strip[row * kSide].re);
      } else {
        present.store(hn::LoadU(hn::ScalableTag<Real>(), &strip[row * kSide].re), place);
      }
    }
    return;
  }
  if constexpr (kToStrip) std::fill_n(strip, rows * kSide, Complex<Real>(0));
  for (int64_t column = 0; column < count; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      Complex<Real>& element = matrix[row * strides.row + column * strides.column];
      (kToStrip ? strip[row * kSide + column] : element) = kToStrip ? element : strip[row * kSide + column];
    }
  }
}

/// The passes take turns to write the two halves of `buffers`.
template <class Real>
HWY_INLINE void transform_strip(const Butterflies<Real>& butterflies, const ColumnTransform<Real>& step,
                                Strip<Real> x, Strip<Real> y, const Complex<Real>* factors,
                                Complex<Real>* buffers, NextGroup& next) {
  const Complex<Real>* twiddles = step.twiddles;
  int64_t done = 1;
  int64_t left = step.rows;
  int64_t half = 0;
  const auto pass = [&](auto radix) HWY_ATTR {
    left /= radix;
    // The last pass reads the places that it writes, and so may work in place.
    const Strip<Real> to =
        left == 1 ? y : Strip<Real>{buffers + half * step.rows * kWidth<Real>, kWidth<Real>};
    run_pass<radix>(butterflies, x, to, done, left, twiddles, left == 1 ? factors : nullptr, next);
    x = to;
    done *= radix;
    twiddles += left * (radix - 1);
    half ^= 1;
  };
  for (const int radix : step.radices) {
    switch (radix) {
      case 2: pass(std::integral_constant<int, 2>()); break;
      case 3: pass(std::integral_constant<int, 3>()); break;
      case 4: pass(std::integral_constant<int, 4>()); break;
      case 5: pass(std::integral_constant<int, 5>()); break;
      case 7: pass(std::integral_constant<int, 7>()); break;
      case 8: pass(std::integral_constant<int, 8>()); break;
      default: pass(std::integral_constant<int, 16>()); break;
    }
  }
}

}  // namespace

template <class Real>
HWY_FLATTEN void transform_columns(std::span<const ColumnTransform<Real>> steps, bool inverse,
                                   const Complex<Real>* input, Complex<Real>* output, int64_t count) {
  constexpr int64_t kSide = kWidth<Real>;
  Words storage[2 * kTallestColumn];
  auto* buffers = reinterpret_cast<Complex<Real>*>(storage);
  const Butterflies<Real> butterflies(inverse);
  const int64_t bytes = count * steps[0].rows * steps[0].columns * int64_t{sizeof(Complex<Real>)};
  NextGroup next{reinterpret_cast<uintptr_t>(input), reinterpret_cast<uintptr_t>(output),
                 bytes <= 1 << 15 ? bytes : 0};
  for (int64_t matrix = 0; matrix < count; ++matrix) {
    const int64_t offset = matrix * steps[0].rows * steps[0].columns;
    for (const ColumnTransform<Real>& step : steps) {
      Complex<Real>* source = (&step == steps.data() ? const_cast<Complex<Real>*>(input) : output) + offset;
      const Strip<Real> staged{buffers + step.rows * kSide, kSide};
      for (int64_t first = 0; first < step.columns; first += kSide) {
        const int64_t columns = std::min(kSide, step.columns - first);
        const Strip<Real> x{source + first * step.from.column, step.from.row};
        const Strip<Real> y{output + offset + first * step.to.column, step.to.row};
        const bool whole = columns == kSide && step.rows > 1;
        const bool reads = whole && (kSide == 1 || step.from.column == 1);
        const bool writes = whole && (kSide == 1 || step.to.column == 1);
        if (!reads) stage<true>(x.data, step.from, staged.data, step.rows, columns);
        transform_strip(butterflies, step, reads ? x : staged, writes ? y : staged,
                        step.factors != nullptr ? step.factors + first * step.rows : nullptr, buffers, next);
        if (!writes) stage<false>(y.data, step.to, staged.data, step.rows, columns);
      }
    }
  }
}

}  // namespace weft::simd::HWY_NAMESPACE::fft
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

void transform_columns(std::span<const ColumnTransform<float>> steps, bool inverse, const Complex<float>* x,
                       Complex<float>* y, int64_t count) {
  WEFT_SIMD_DISPATCH(fft::transform_columns<float>)(steps, inverse, x, y, count);
}

void transform_columns(std::span<const ColumnTransform<double>> steps, bool inverse, const Complex<double>* x,
                       Complex<double>* y, int64_t count) {
  WEFT_SIMD_DISPATCH(fft::transform_columns<double>)(steps, inverse, x, y, count);
}

}  // namespace weft::simd
#endif
