#include "ops/simd/math/normalize.h"

#include <algorithm>
#include <cmath>

#include "ops/core/loops/checkpoint.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/math/normalize.cpp"
#include "ops/simd/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

/// Below this, the squares that underflow could matter.
constexpr double kLeastVariance = 0x1p-100;

/// The means of x - origin and of its square.
struct Moments {
  double first = 0;
  double second = 0;
};

HWY_INLINE Moments moments_about(float origin, const float* x, int64_t n) {
  const Vector centre = splat(origin);
  Moments sums;
  for (int64_t start = 0; start < n; start += kSumBlock) {
    if (start % kCheckpointWork == kCheckpointWork - kSumBlock) checkpoint();
    const int64_t end = std::min(n, start + kSumBlock);
    // Two sets of sums, to hide the latency of an addition.
    Vector even = keep_last(hn::Sub(load_last(x, end), centre), (end - start) % kLanes);
    Vector even_squares = hn::Mul(even, even);
    Vector odd = zeros();
    Vector odd_squares = zeros();
    const auto add = [&](int64_t i, Vector& sum, Vector& squares) HWY_ATTR {
      const Vector offset = hn::Sub(load(x + i), centre);
      sum = hn::Add(sum, offset);
      squares = hn::MulAdd(offset, offset, squares);
    };
    int64_t i = start;
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      add(i, even, even_squares);
      add(i + kLanes, odd, odd_squares);
    }
    if (i + kLanes <= end) add(i, odd, odd_squares);
    sums.first += sum_of_lanes(hn::Add(even, odd));
    sums.second += sum_of_lanes(hn::Add(even_squares, odd_squares));
  }
  const double weight = 1.0 / static_cast<double>(n);
  return {sums.first * weight, sums.second * weight};
}

}  // namespace

bool normalize_row(const Normalization& how, const float* x, float* y, int64_t n) {
  // The mean is origin + remainder: two floats, because one cannot hold a large mean closely enough.
  float origin = 0;
  Moments moments = moments_about(0, x, n);
  if (!how.centre) {
    moments.first = 0;
  } else if (!(moments.first * moments.first < 0.25 * moments.second) || std::isinf(moments.second)) {
    origin = static_cast<float>(moments.first);
    moments = moments_about(origin, x, n);
  }
  const double variance = std::max(moments.second - moments.first * moments.first, 0.0);
  const auto remainder = static_cast<float>(moments.first);
  float gain = 1 / std::sqrt(static_cast<float>(variance + how.epsilon));
  const float* scale = how.per_column ? how.scale : nullptr;
  const float* bias = how.per_column ? how.bias : nullptr;
  const float factor = !how.per_column && how.scale != nullptr ? *how.scale : 1;
  if (!std::isnormal(gain) || (factor != 0 && !std::isnormal(gain * factor)) ||
      variance + how.epsilon < kLeastVariance)
    return false;
  gain *= factor;
  const float offset = !how.per_column && how.bias != nullptr ? *how.bias : 0;

  const auto standardised = [=](auto read) HWY_ATTR {
    return hn::Mul(hn::Sub(hn::Sub(read(x), splat(origin)), splat(remainder)), splat(gain));
  };
  if (scale != nullptr && bias != nullptr) {
    fill_row(y, n,
             [=](auto read) HWY_ATTR { return hn::MulAdd(standardised(read), read(scale), read(bias)); });
    return true;
  }
  fill_row(y, n, [=](auto read) HWY_ATTR {
    const Vector scaled = scale != nullptr ? hn::Mul(standardised(read), read(scale)) : standardised(read);
    return hn::Add(scaled, bias != nullptr ? read(bias) : splat(offset));
  });
  return true;
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

bool normalize_row(const Normalization& how, const float* x, float* y, int64_t n) {
  return WEFT_SIMD_DISPATCH(tile::normalize_row)(how, x, y, n);
}

}  // namespace weft::simd
#endif
