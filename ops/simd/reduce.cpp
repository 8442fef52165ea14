#include "ops/simd/reduce.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/reduce.cpp"
#include "ops/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {
namespace {

using math::Tag;
using math::Vector;
using WideTag = hn::ScalableTag<double>;

constexpr int64_t kLanes = hn::MaxLanes(Tag());
constexpr int64_t kWideLanes = hn::MaxLanes(WideTag());
/// Across the memory order, this many rows are folded between a load and a store of the results.
constexpr int64_t kBand = 8;

HWY_INLINE auto load_wide(const float* x) {
  return hn::PromoteTo(WideTag(), hn::LoadU(hn::Rebind<float, WideTag>(), x));
}

double sum_of(const float* x, int64_t n) {
  auto first = hn::Zero(WideTag());
  auto second = first;
  auto third = first;
  auto fourth = first;
  int64_t i = 0;
  for (; i + 4 * kWideLanes <= n; i += 4 * kWideLanes) {
    first += load_wide(x + i);
    second += load_wide(x + i + kWideLanes);
    third += load_wide(x + i + 2 * kWideLanes);
    fourth += load_wide(x + i + 3 * kWideLanes);
  }
  for (; i + kWideLanes <= n; i += kWideLanes) first += load_wide(x + i);
  double sum = hn::GetLane(hn::SumOfLanes(WideTag(), (first + second) + (third + fourth)));
  for (; i < n; ++i) sum += x[i];
  return sum;
}

void add_band(const float* x, int64_t rows, int64_t row_stride, int64_t columns, double* totals) {
  int64_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) {
    auto lower = hn::LoadU(WideTag(), totals + column);
    auto upper = hn::LoadU(WideTag(), totals + column + kWideLanes);
    for (int64_t row = 0; row < rows; ++row) {
      lower += load_wide(x + row * row_stride + column);
      upper += load_wide(x + row * row_stride + column + kWideLanes);
    }
    hn::StoreU(lower, WideTag(), totals + column);
    hn::StoreU(upper, WideTag(), totals + column + kWideLanes);
  }
  for (; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) totals[column] += x[row * row_stride + column];
  }
}

/// Running bounds. NaNs are noted on the side, which keeps them out of the chain of dependent instructions.
template <bool kLargest>
class Bounds {
 public:
  HWY_INLINE explicit Bounds(Vector start) : best_(start), nans_(hn::IsNaN(start)) {}

  HWY_INLINE void include(Vector x) {
    best_ = kLargest ? hn::Max(x, best_) : hn::Min(x, best_);
    nans_ = hn::Or(nans_, hn::IsNaN(x));
  }
  HWY_INLINE Vector lanes() const { return hn::IfThenElse(nans_, math::splat(NAN), best_); }
  HWY_INLINE float overall() const {
    if (!hn::AllFalse(Tag(), nans_)) return NAN;
    return hn::GetLane(kLargest ? hn::MaxOfLanes(Tag(), best_) : hn::MinOfLanes(Tag(), best_));
  }

 private:
  Vector best_;
  hn::Mask<Tag> nans_;
};

// In both directions the last vector overlaps its neighbour: seeing an element twice changes no bound.
template <bool kLargest>
bool bound_columns(const Columns& x, float* bounds) {
  if (x.row_stride == 1 && x.rows >= kLanes) {
    for (int64_t column = 0; column < x.columns; ++column) {
      const float* line = x.data + column * x.column_stride;
      Bounds<kLargest> running(math::splat(bounds[column]));
      for (int64_t row = 0; row + kLanes < x.rows; row += kLanes)
        running.include(hn::LoadU(Tag(), line + row));
      running.include(hn::LoadU(Tag(), line + x.rows - kLanes));
      bounds[column] = running.overall();
    }
    return true;
  }
  if (x.column_stride != 1 || x.columns < kLanes) return false;
  for (int64_t first = 0; first < x.rows; first += kBand) {
    for (int64_t next = 0; next < x.columns; next += kLanes) {
      const int64_t column = std::min(next, x.columns - kLanes);
      Bounds<kLargest> running(hn::LoadU(Tag(), bounds + column));
      for (int64_t row = first; row < std::min(first + kBand, x.rows); ++row) {
        running.include(hn::LoadU(Tag(), x.data + row * x.row_stride + column));
      }
      hn::StoreU(running.lanes(), Tag(), bounds + column);
    }
  }
  return true;
}

}  // namespace

bool add_columns(const Columns& x, double* totals) {
  if (x.row_stride == 1 && x.rows >= kLanes) {
    for (int64_t column = 0; column < x.columns; ++column)
      totals[column] += sum_of(x.data + column * x.column_stride, x.rows);
    return true;
  }
  if (x.column_stride != 1 || x.columns < kLanes) return false;
  for (int64_t first = 0; first < x.rows; first += kBand) {
    add_band(x.data + first * x.row_stride, std::min(kBand, x.rows - first), x.row_stride, x.columns, totals);
  }
  return true;
}

bool raise_to_columns(const Columns& x, float* bounds) { return bound_columns<true>(x, bounds); }
bool lower_to_columns(const Columns& x, float* bounds) { return bound_columns<false>(x, bounds); }

}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

bool add_columns(const Columns& x, double* totals) { return WEFT_SIMD_DISPATCH(add_columns)(x, totals); }
bool raise_to_columns(const Columns& x, float* bounds) {
  return WEFT_SIMD_DISPATCH(raise_to_columns)(x, bounds);
}
bool lower_to_columns(const Columns& x, float* bounds) {
  return WEFT_SIMD_DISPATCH(lower_to_columns)(x, bounds);
}

}  // namespace weft::simd
#endif
