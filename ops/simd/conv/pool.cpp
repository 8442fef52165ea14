#include "ops/simd/conv/pool.h"

#include <algorithm>

#include "ops/core/loops/checkpoint.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/conv/pool.cpp"
#include "ops/simd/tile-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

struct Largest {
  static constexpr float kStart = -kInfinity;

  template <class V>
  static HWY_INLINE V combine(V best, V x) {
    // A NaN becomes all ones, which is a NaN too, and no comparison replaces it.
    const hn::DFromV<V> d;
    return hn::Or(hn::IfThenElse(hn::Gt(x, best), x, best), hn::VecFromMask(d, hn::Not(hn::Eq(x, x))));
  }
};

struct Sum {
  static constexpr float kStart = 0;

  template <class V>
  static HWY_INLINE V combine(V sum, V x) {
    return hn::Add(sum, x);
  }
};

/// Reduces channels from `c` on, `kVectors` vectors at a time while they last. Returns the first one left.
template <class Reduction, int kVectors, class D>
HWY_INLINE int64_t reduce_channels(D d, const PixelBox& box, int64_t c, int64_t channels, float scale,
                                   float* result) {
  constexpr int64_t kStep = hn::MaxLanes(D());
  for (; c + kVectors * kStep <= channels; c += kVectors * kStep) {
    hn::Vec<D> totals[kVectors];
    WEFT_UNROLLED for (auto& total : totals) total = hn::Set(d, Reduction::kStart);
    for (int64_t z = 0; z < box.counts[0]; ++z) {
      for (int64_t y = 0; y < box.counts[1]; ++y) {
        const int64_t row = z * box.strides[0] + y * box.strides[1] + c;
        for (int64_t x = 0; x < box.counts[2]; ++x) {
          const float* pixel = box.first + (row + x * box.strides[2]);
          WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
            totals[v] = Reduction::combine(totals[v], hn::LoadU(d, pixel + v * kStep));
          }
        }
      }
    }
    WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(hn::Mul(totals[v], hn::Set(d, scale)), d, result + c + v * kStep);
    }
  }
  return c;
}

template <class Reduction>
void reduce_box(const PixelBox& box, int64_t channels, float scale, float* result) {
  int64_t c = reduce_channels<Reduction, 8>(Tag(), box, 0, channels, scale, result);
  c = reduce_channels<Reduction, 4>(Tag(), box, c, channels, scale, result);
  c = reduce_channels<Reduction, 2>(Tag(), box, c, channels, scale, result);
  c = reduce_channels<Reduction, 1>(Tag(), box, c, channels, scale, result);
  if (c == channels) return;
  if (channels > kLanes) {  // The last vector overlaps its neighbour.
    reduce_channels<Reduction, 1>(Tag(), box, channels - kLanes, channels, scale, result);
    return;
  }
  c = reduce_channels<Reduction, 1>(hn::CappedTag<float, 4>(), box, c, channels, scale, result);
  reduce_channels<Reduction, 1>(hn::CappedTag<float, 1>(), box, c, channels, scale, result);
}

}  // namespace

void max_over_box(const PixelBox& box, int64_t channels, float* result) {
  reduce_box<Largest>(box, channels, 1, result);
}

void sum_over_box(const PixelBox& box, int64_t channels, float scale, float* result) {
  reduce_box<Sum>(box, channels, scale, result);
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

namespace {

/// A float sum of more terms could drift.
constexpr int64_t kLargestBox = 1024;
constexpr int64_t kChannelsAtOnce = 128;

bool is_small(const PixelBox& box) { return box.counts[0] * box.counts[1] * box.counts[2] <= kLargestBox; }

/// Reduces the halves of a box, and then their two results.
// NOLINTNEXTLINE(misc-no-recursion): the box halves each time
void reduce_pairwise(const PixelBox& box, int64_t channels, bool sums, float scale, float* result) {
  const auto reduce = [&](const PixelBox& small) {
    sums ? sum_over_box(small, channels, scale, result) : max_over_box(small, channels, result);
  };
  if (is_small(box)) {
    reduce(box);
    return checkpoint(kLargestBox * channels / 4);
  }
  const int axis = box.counts[0] > 1 ? 0 : box.counts[1] > 1 ? 1 : 2;
  std::array<PixelBox, 2> halves{box, box};
  halves[0].counts[axis] /= 2;
  halves[1].counts[axis] -= halves[0].counts[axis];
  halves[1].first += halves[0].counts[axis] * box.strides[axis];
  std::array<float, 2 * kChannelsAtOnce> parts;
  for (const int i : {0, 1}) reduce_pairwise(halves[i], channels, sums, 1, &parts[i * kChannelsAtOnce]);
  reduce({parts.data(), {1, 1, 2}, {0, 0, kChannelsAtOnce}});
}

void reduce_large_box(PixelBox box, int64_t channels, bool sums, float scale, float* result) {
  for (int64_t c = 0; c < channels; c += kChannelsAtOnce, box.first += kChannelsAtOnce)
    reduce_pairwise(box, std::min(kChannelsAtOnce, channels - c), sums, scale, result + c);
}

}  // namespace

void max_over_box(const PixelBox& box, int64_t channels, float* result) {
  if (!is_small(box)) return reduce_large_box(box, channels, /*sums=*/false, 1, result);
  WEFT_SIMD_DISPATCH(tile::max_over_box)(box, channels, result);
}

void sum_over_box(const PixelBox& box, int64_t channels, float scale, float* result) {
  if (!is_small(box)) return reduce_large_box(box, channels, /*sums=*/true, scale, result);
  WEFT_SIMD_DISPATCH(tile::sum_over_box)(box, channels, scale, result);
}

}  // namespace weft::simd
#endif
