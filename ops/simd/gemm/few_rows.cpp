#include "ops/simd/gemm/few_rows.h"

#include <algorithm>

#include "ops/core/loops/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/gemm/few_rows.cpp"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

/// A tile is this many rows by four vectors.
constexpr int kFewRows = kLanes == 16 ? 4 : 3;
/// The rows of b that stay in the L1 cache while all rows of a pass over them.
constexpr int64_t kRowsPerPass = 16;
constexpr int64_t kRowsAhead = 16;
constexpr int64_t kFloatsPerLine = 16;

HWY_INLINE void fetch_ahead(const float* place, int64_t row_stride) {
  fetch_line<Cache::kL2>(reinterpret_cast<uintptr_t>(place) + kRowsAhead * row_stride * sizeof(float));
}

using Four = hn::FixedTag<float, 4>;

template <class D>
HWY_INLINE hn::Vec<Four> sum_of_blocks(D /*d*/, hn::Vec<D> x) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return x;
  } else {
    const hn::Half<D> half;
    return sum_of_blocks(half, hn::Add(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
}

/// The sum of the lanes of each of four vectors.
HWY_INLINE hn::Vec<Four> four_sums(const Vector* x) {
  const auto fold = [](Vector a, Vector b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(Tag(), a, b), hn::InterleaveUpper(Tag(), a, b));
  };
  return sum_of_blocks(Tag(), fold(fold(x[0], x[2]), fold(x[1], x[3])));
}

/// For kRows rows of a and four of b.
template <int kRows>
HWY_INLINE void dot_tile(const float* a, int64_t a_stride, MatrixView b, int64_t k, float alpha, float* c,
                         int64_t c_stride) {
  Vector sums[kRows][4];  // NOLINT(*-avoid-c-arrays)
  WEFT_UNROLLED for (int i = 0; i < 4 * kRows; ++i) sums[i / 4][i % 4] = zeros();
  for (int64_t at = 0; at < k; at += kLanes) {
    WEFT_UNROLLED for (int j = 0; j < 4; ++j) {
      const float* row = b.data + j * b.row_stride + at;
      if (at % kFloatsPerLine == 0) fetch_ahead(row, b.row_stride);
      const Vector factor = load(row);
      WEFT_UNROLLED for (int i = 0; i < kRows; ++i) sums[i][j] =
          hn::MulAdd(load(a + i * a_stride + at), factor, sums[i][j]);
    }
  }
  WEFT_UNROLLED for (int i = 0; i < kRows; ++i) {
    float* target = c + i * c_stride;
    hn::StoreU(hn::MulAdd(four_sums(sums[i]), hn::Set(Four(), alpha), hn::LoadU(Four(), target)), Four(),
               target);
  }
}

/// Adds to kRows rows of c, kVectors wide.
template <int kRows, int kVectors>
HWY_INLINE void mix_tile(const float* a, int64_t a_stride, MatrixView b, int64_t k, float* c,
                         int64_t c_stride) {
  Vector sums[kRows][kVectors];  // NOLINT(*-avoid-c-arrays)
  WEFT_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] =
      load(c + i / kVectors * c_stride + i % kVectors * kLanes);
  for (int64_t at = 0; at < k; ++at) {
    const float* row = b.data + at * b.row_stride;
    WEFT_UNROLLED for (int j = 0; j < kVectors; ++j) {
      if (j * kLanes % kFloatsPerLine == 0) fetch_ahead(row + j * kLanes, b.row_stride);
      const Vector factor = load(row + j * kLanes);
      WEFT_UNROLLED for (int i = 0; i < kRows; ++i) sums[i][j] =
          hn::MulAdd(splat(a[i * a_stride + at]), factor, sums[i][j]);
    }
  }
  WEFT_UNROLLED for (int i = 0; i < kRows * kVectors; ++i)
      store(sums[i / kVectors][i % kVectors], c + i / kVectors * c_stride + i % kVectors * kLanes);
}

/// Calls `tile(count, first)` on the rows in groups, where `count` is a compile-time constant.
template <int kRows = kFewRows, class Tile>
HWY_INLINE void for_each_few(int64_t first, int64_t rows, const Tile& tile) {
  for (; first + kRows <= rows; first += kRows) tile(std::integral_constant<int, kRows>(), first);
  if constexpr (kRows > 1) for_each_few<kRows - 1>(first, rows, tile);
}

}  // namespace

void add_dot_products(FewRows a, MatrixView b, int64_t n, int64_t k, float alpha, FewRows c) {
  const int64_t tiled = b.column_stride == 1 && k % kLanes == 0 ? n / 4 * 4 : 0;
  for (int64_t j = 0; j < tiled; j += 4) {
    for_each_few(0, a.rows, [&](auto count, int64_t i) HWY_ATTR {
      dot_tile<count()>(a.data + i * a.stride, a.stride, b.from(j, 0), k, alpha, c.data + i * c.stride + j,
                        c.stride);
    });
  }
  for (int64_t i = 0; i < a.rows && tiled < n; ++i) {
    float* rest = c.data + i * c.stride + tiled;
    simd::multiply_vector(a.data + i * a.stride, b.from(tiled, 0).transposed(), k, n - tiled, rest,
                          {.alpha = alpha, .residual = rest});
  }
}

void mix_rows(FewRows a, MatrixView b, int64_t k, int64_t n, FewRows c) {
  const int64_t tiled = b.column_stride == 1 ? n / kLanes * kLanes : 0;
  for (int64_t i = 0; i < a.rows; ++i) std::fill_n(c.data + i * c.stride, tiled, 0.0F);
  for (int64_t first = 0; first < k && tiled > 0; first += kRowsPerPass) {
    const int64_t depth = std::min(kRowsPerPass, k - first);
    for_each_few(0, a.rows, [&](auto count, int64_t i) HWY_ATTR {
      const float* weights = a.data + i * a.stride + first;
      float* sums = c.data + i * c.stride;
      int64_t j = 0;
      for (; j + 4 * kLanes <= tiled; j += 4 * kLanes)
        mix_tile<count(), 4>(weights, a.stride, b.from(first, j), depth, sums + j, c.stride);
      for (; j < tiled; j += kLanes)
        mix_tile<count(), 1>(weights, a.stride, b.from(first, j), depth, sums + j, c.stride);
    });
  }
  for (int64_t i = 0; i < a.rows && tiled < n; ++i)
    simd::multiply_vector(a.data + i * a.stride, b.from(0, tiled), k, n - tiled,
                          c.data + i * c.stride + tiled, {});
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

void add_dot_products(FewRows a, MatrixView b, int64_t n, int64_t k, float alpha, FewRows c) {
  WEFT_SIMD_DISPATCH(tile::add_dot_products)(a, b, n, k, alpha, c);
}

void mix_rows(FewRows a, MatrixView b, int64_t k, int64_t n, FewRows c) {
  WEFT_SIMD_DISPATCH(tile::mix_rows)(a, b, k, n, c);
}

}  // namespace weft::simd
#endif
