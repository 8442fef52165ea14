#include "ops/simd/softmax.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/softmax.cpp"
#include "ops/simd/math-inl.h"
#include "ops/simd/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

/// exp(x) for x <= 0, within 3e-7. Below -88 it gives 0 without passing through subnormals, which are slow
/// and which a masked score would otherwise meet. Keeps NaNs.
HWY_INLINE Vector exp_of_negative(Vector x) {
  // Adding this rounds to an integer n and leaves n + 127, the exponent field of 2^n, in the lowest bits.
  const Vector shifter = splat(0x1.8p23F + 127);
  x = math::at_least(x, splat(-88));
  const Vector shifted = hn::MulAdd(x, splat(1.44269504F), shifter);
  const Vector rest = hn::MulAdd(hn::Sub(shifted, shifter), splat(-0.693147181F), x);
  const Vector series =
      math::polynomial(rest, 1.0F, 0.9999997F, 0.49999145F, 0.1666764F, 0.041898392F, 0.008290229F);
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<Tag>(), shifted));
  return hn::Mul(series, hn::BitCast(Tag(), exponent));
}

HWY_INLINE float peak_of(const float* x, int64_t n) {
  if (n < kLanes) return *std::max_element(x, x + n);
  Vector even = load(x + n - kLanes);
  Vector odd = load(x + std::max<int64_t>(0, n - 2 * kLanes));
  for (int64_t i = 0; i + 2 * kLanes < n; i += 2 * kLanes) {
    even = hn::Max(even, load(x + i));
    odd = hn::Max(odd, load(x + i + kLanes));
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
  double total = sum_of_lanes(keep_last(last, n - whole));
  for (int64_t start = 0; start < whole; start += kSumBlock) {
    Vector sum = zeros();
    for (int64_t i = start; i < std::min(whole, start + kSumBlock); i += kLanes) {
      const Vector term = exp_of_negative(hn::Sub(load(x + i), shift));
      if (y != nullptr) store(term, y + i);
      sum = hn::Add(sum, term);
    }
    total += sum_of_lanes(sum);
  }
  if (whole != n && y != nullptr) store_last(last, y, n);
  return static_cast<float>(total);
}

HWY_INLINE void scale_row(float* x, int64_t n, float factor) {
  fill_row(x, n, [&](auto read) HWY_ATTR { return hn::Mul(read(x), splat(factor)); });
}

/// One softmax in each lane. `read` and `write` move a vector, or the part of one that there is.
template <class Read, class Write>
HWY_INLINE void softmax_lanes(const float* x, float* y, int64_t n, int64_t stride, bool logarithm,
                              const Read& read, const Write& write) {
  Vector peak = splat(kMinusInfinity);
  for (int64_t i = 0; i < n; ++i) peak = hn::Max(peak, read(x + i * stride));
  Vector sum = zeros();
  Vector lost = zeros();  // Kahan's compensation, because a lane adds its whole column alone.
  for (int64_t i = 0; i < n; ++i) {
    const Vector shifted = hn::Sub(read(x + i * stride), peak);
    const Vector term = exp_of_negative(shifted);
    write(logarithm ? shifted : term, y + i * stride);
    const Vector corrected = hn::Sub(term, lost);
    const Vector next = hn::Add(sum, corrected);
    lost = hn::Sub(hn::Sub(next, sum), corrected);
    sum = next;
  }
  std::array<float, kLanes> factors{};
  store(sum, factors.data());
  for (float& factor : factors) factor = logarithm ? std::log(factor) : 1 / factor;
  const Vector factor = load(factors.data());
  for (int64_t i = 0; i < n; ++i) {
    const Vector value = read(y + i * stride);
    write(logarithm ? hn::Sub(value, factor) : hn::Mul(value, factor), y + i * stride);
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
  for (int64_t row = 0; row < rows; ++row) summaries[row].peak = peak_of(x + row * stride, n);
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
