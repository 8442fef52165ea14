#include "ops/simd/math/softmax.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "ops/core/loops/checkpoint.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/math/softmax.cpp"
#include "ops/simd/math/math-inl.h"
#include "ops/simd/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

/// Sets each x <= 0 to exp(x), within 3e-7. Below -88 that is 0, without passing through subnormals, which
/// are slow and which a masked score would otherwise meet. NaNs stay. Each step is a long wait for the one
/// before, so several vectors take it together.
template <size_t kCount>
HWY_INLINE void exponentiate(Vector (&x)[kCount]) {  // NOLINT(*-avoid-c-arrays)
  // Adding this rounds to an integer n and leaves n + 127, the exponent field of 2^n, in the lowest bits.
  const Vector shifter = splat(0x1.8p23F + 127);
  Vector shifted[kCount];  // NOLINT(*-avoid-c-arrays)
  Vector series[kCount];   // NOLINT(*-avoid-c-arrays)
  WEFT_UNROLLED for (size_t i = 0; i < kCount; ++i) {
    x[i] = math::at_least(x[i], splat(-88));
    shifted[i] = hn::MulAdd(x[i], splat(1.44269504F), shifter);
  }
  WEFT_UNROLLED for (size_t i = 0; i < kCount; ++i) {
    x[i] = hn::MulAdd(hn::Sub(shifted[i], shifter), splat(-0.693147181F), x[i]);
    series[i] = splat(0.008290229F);
  }
  WEFT_UNROLLED for (const float coefficient : {0.041898392F, 0.1666764F, 0.49999145F, 0.9999997F, 1.0F}) {
    WEFT_UNROLLED for (size_t i = 0; i < kCount; ++i) series[i] =
        hn::MulAdd(series[i], x[i], splat(coefficient));
  }
  WEFT_UNROLLED for (size_t i = 0; i < kCount; ++i) {
    const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<Tag>(), shifted[i]));
    x[i] = hn::Mul(series[i], hn::BitCast(Tag(), exponent));
  }
}

HWY_INLINE Vector exp_of_negative(Vector x) {
  Vector alone[] = {x};  // NOLINT(*-avoid-c-arrays)
  exponentiate(alone);
  return alone[0];
}

/// Adds exp(x - shift) of kCount vectors from x + at to `sum`, and stores them at y + at unless `y` is null.
template <size_t kCount>
HWY_INLINE void add_exponentials(const float* x, float* y, int64_t at, Vector shift, Vector& sum) {
  Vector terms[kCount];  // NOLINT(*-avoid-c-arrays)
  WEFT_UNROLLED for (size_t i = 0; i < kCount; ++i) terms[i] = hn::Sub(load(x + at + i * kLanes), shift);
  exponentiate(terms);
  WEFT_UNROLLED for (size_t i = 0; i < kCount; ++i) {
    if (y != nullptr) store(terms[i], y + at + i * kLanes);
    sum = hn::Add(sum, terms[i]);
  }
}

HWY_INLINE float peak_of(const float* x, int64_t n) {
  if (n < kLanes) return *std::max_element(x, x + n);
  Vector even = load(x + n - kLanes);
  Vector odd = load(x + std::max<int64_t>(0, n - 2 * kLanes));
  for (const auto [begin, end] : Stretches(n - 2 * kLanes)) {
    for (int64_t i = begin; i < end; i += 2 * kLanes) {
      even = hn::Max(even, load(x + i));
      odd = hn::Max(odd, load(x + i + kLanes));
    }
  }
  return hn::GetLane(hn::MaxOfLanes(Tag(), hn::Max(even, odd)));
}

/// The sum of exp(x - peak). Its terms go to `y` if that is not null.
HWY_INLINE float sum_exponentials(const float* x, float* y, int64_t n, float peak) {
  const Vector shift = splat(peak);
  const int64_t whole = n - n % kLanes;
  Vector last = zeros();
  // The last vector overlaps its neighbour, so in place it has to be read first.
  if (whole != n) last = exp_of_negative(hn::Sub(load_last(x, n), shift));
  Vector sum = keep_last(last, n - whole);
  double earlier = 0;
  int64_t i = 0;
  for (const auto [begin, end] : Stretches(whole)) {
    while (i + 4 * kLanes <= end) {
      add_exponentials<4>(x, y, i, shift, sum);
      i += 4 * kLanes;
      if (i % kSumBlock == 0) earlier += sum_of_lanes(std::exchange(sum, zeros()));
    }
  }
  for (; i < whole; i += kLanes) add_exponentials<1>(x, y, i, shift, sum);
  if (whole != n && y != nullptr) store_last(last, y, n);
  return static_cast<float>(earlier) + sum_of_lanes(sum);
}

HWY_INLINE void scale_row(float* x, int64_t n, float factor) {
  fill_row(x, n, [&](auto read) HWY_ATTR { return hn::Mul(read(x), splat(factor)); });
}

/// One softmax in each lane. `read` and `write` move a vector, or the part of one that there is.
template <class Read, class Write>
HWY_INLINE void softmax_lanes(const float* x, float* y, int64_t n, int64_t stride, bool logarithm,
                              const Read& read, const Write& write) {
  Vector peak = splat(kMinusInfinity);
  for (const auto [begin, end] : Stretches(n)) {
    for (int64_t i = begin; i < end; ++i) peak = hn::Max(peak, read(x + i * stride));
  }
  Vector sum = zeros();
  Vector lost = zeros();  // Kahan's compensation, because a lane adds its whole column alone.
  for (const auto [begin, end] : Stretches(n)) {
    for (int64_t i = begin; i < end; ++i) {
      const Vector shifted = hn::Sub(read(x + i * stride), peak);
      const Vector term = exp_of_negative(shifted);
      write(logarithm ? shifted : term, y + i * stride);
      const Vector corrected = hn::Sub(term, lost);
      const Vector next = hn::Add(sum, corrected);
      lost = hn::Sub(hn::Sub(next, sum), corrected);
      sum = next;
    }
  }
  const Vector factor = logarithm ? math::log(sum) : hn::Div(splat(1), sum);
  for (const auto [begin, end] : Stretches(n)) {
    for (int64_t i = begin; i < end; ++i) {
      const Vector value = read(y + i * stride);
      write(logarithm ? hn::Sub(value, factor) : hn::Mul(value, factor), y + i * stride);
    }
  }
}

}  // namespace

void softmax_rows(const float* x, float* y, int64_t rows, int64_t n, bool logarithm) {
  for (int64_t row = 0; row < rows; ++row, x += n, y += n) {
    const float peak = peak_of(x, n);
    if (logarithm) {
      const Vector log_sum = splat(std::log(sum_exponentials(x, nullptr, n, peak)));
      fill_row(y, n, [&](auto read) HWY_ATTR { return hn::Sub(hn::Sub(read(x), splat(peak)), log_sum); });
    } else {
      scale_row(y, n, 1 / sum_exponentials(x, y, n, peak));
    }
  }
}

void softmax_columns(const float* x, float* y, int64_t n, int64_t columns, int64_t stride, bool logarithm) {
  int64_t j = 0;
  for (; j + kLanes <= columns; j += kLanes) softmax_lanes(x + j, y + j, n, stride, logarithm, load, store);
  if (const int64_t rest = columns - j; rest > 0) {
    softmax_lanes(
        x + j, y + j, n, stride, logarithm, [&](const float* from) HWY_ATTR { return load_last(from, rest); },
        [&](Vector value, float* to) HWY_ATTR { store_last(value, to, rest); });
  }
}

void exponentiate_rows(float* x, int64_t rows, int64_t n, int64_t stride, RowSummary* summaries) {
  for (int64_t row = 0; row < rows; ++row)
    summaries[row].peak = std::max(peak_of(x + row * stride, n), std::numeric_limits<float>::lowest());
  for (int64_t row = 0; row < rows; ++row, x += stride)
    summaries[row].sum = sum_exponentials(x, x, n, summaries[row].peak);
}

void divide_rows(float* x, int64_t rows, int64_t n, int64_t stride, const RowSummary* summaries) {
  for (int64_t row = 0; row < rows; ++row) scale_row(x + row * stride, n, 1 / summaries[row].sum);
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

void softmax_rows(const float* x, float* y, int64_t rows, int64_t n, bool logarithm) {
  WEFT_SIMD_DISPATCH(tile::softmax_rows)(x, y, rows, n, logarithm);
}

void softmax_columns(const float* x, float* y, int64_t n, int64_t columns, int64_t stride, bool logarithm) {
  WEFT_SIMD_DISPATCH(tile::softmax_columns)(x, y, n, columns, stride, logarithm);
}

void exponentiate_rows(float* x, int64_t rows, int64_t n, int64_t stride, RowSummary* summaries) {
  WEFT_SIMD_DISPATCH(tile::exponentiate_rows)(x, rows, n, stride, summaries);
}

void divide_rows(float* x, int64_t rows, int64_t n, int64_t stride, const RowSummary* summaries) {
  WEFT_SIMD_DISPATCH(tile::divide_rows)(x, rows, n, stride, summaries);
}

}  // namespace weft::simd
#endif
