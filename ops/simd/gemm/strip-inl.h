// What the GEMMs with narrow weights share: they sum a strip of columns into a buffer, and finish it from
// there.

#include <algorithm>
#include <array>

#include "ops/core/loops/checkpoint.h"
#include "ops/core/loops/prefetch.h"
#include "ops/simd/gemm/weight_kernels.h"
#include "ops/simd/tile-inl.h"

#if defined(WEFT_SIMD_STRIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_STRIP_INL_H
#undef WEFT_SIMD_STRIP_INL_H
#else
#define WEFT_SIMD_STRIP_INL_H
#endif

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {

/// Neighbouring panels, which memory delivers more of side by side than one by one.
template <int kVectors>
struct Strip {
  static constexpr int kPanels = kVectors / kPanelVectors;
  static constexpr int64_t kWidth = kVectors * kLanes;

  /// Beyond the last column, it has its first panel again.
  HWY_INLINE Strip(const WeightLayout& layout, const std::byte* all, int64_t first, int64_t total)
      : column(first),
        columns(std::min(kWidth, total - first)),
        is_last(first + kWidth >= total),
        bytes(kWidth * layout.column_bytes()) {
    for (int i = 0; i < kPanels; ++i)
      panels[i] = all + first * (bytes / kWidth) + (i * kPanelWidth < columns ? i * (bytes / kPanels) : 0);
  }

  /// Vector `v` of the row that starts so many elements into each panel.
  template <class T>
  HWY_INLINE const T* at(int64_t offset, int v) const {
    return reinterpret_cast<const T*>(panels[v / kPanelVectors]) + offset + v % kPanelVectors * kLanes;
  }

  /// Asks for the same row of the next strip.
  template <class T>
  HWY_INLINE void fetch_next(int64_t offset) const {
    constexpr int kStep = std::max<int>(1, kLineBytes / sizeof(T) / kLanes);
    WEFT_UNROLLED for (int v = 0; v < kVectors; v += std::min(kStep, kPanelVectors)) {
      fetch_line<Cache::kL2>(reinterpret_cast<uintptr_t>(at<T>(offset, v)) + bytes);
    }
  }

  int64_t column;
  int64_t columns;
  bool is_last;
  int64_t bytes;
  std::array<const std::byte*, kPanels> panels{};
};

/// Stores rows of the GEMM that are each the sum of kTerms rows of the buffer, with all of the epilogue
/// but its Activation.
template <int kTerms>
HWY_NOINLINE void store_sums(const Gemm& p, const float* sums, int64_t width, int64_t first_row, int64_t rows,
                             int64_t column, int64_t columns) {
  const Epilogue e = p.epilogue.from(first_row, column);
  const int64_t stride = p.c_stride;
  float* c = p.c + first_row * stride + column;
  const auto store_lanes = [&](auto d, int64_t j) HWY_ATTR {
    const auto bias = e.bias != nullptr ? hn::LoadU(d, e.bias + j) : hn::Zero(d);
    for (int64_t row = 0; row < rows; ++row) {
      const float* terms = sums + row * kTerms * width + j;
      auto sum = hn::LoadU(d, terms + (kTerms - 1) * width);
      WEFT_UNROLLED for (int term = kTerms - 2; term >= 0; --term) sum += hn::LoadU(d, terms + term * width);
      sum = hn::MulAdd(sum, hn::Set(d, e.alpha), bias);
      if (e.residual != nullptr)
        sum = hn::MulAdd(hn::Set(d, e.beta), hn::LoadU(d, e.residual + row * e.residual_stride + j), sum);
      hn::StoreU(sum, d, c + row * stride + j);
    }
  };
  int64_t j = 0;
  for (; j + kLanes <= columns; j += kLanes) store_lanes(Tag(), j);
  for (; j < columns; ++j) store_lanes(hn::CappedTag<float, 1>(), j);
}

/// Has `compute(strip)` store each strip, and applies the Activation to as many as stay in the cache.
template <int kVectors, class Compute>
HWY_INLINE void for_each_strip(const Gemm& p, const WeightLayout& layout, const std::byte* panels,
                               const Compute& compute) {
  constexpr int64_t kFinishedAtOnce = 2048;
  for (int64_t column = 0, finished = 0; column < p.n;) {
    const Strip<kVectors> strip(layout, panels, column, p.n);
    compute(strip);
    column += strip.columns;
    if (column < p.n && (column - finished) * p.m < kFinishedAtOnce) continue;
    p.epilogue.activation.apply(p.c + finished, p.m, column - finished, p.c_stride);
    checkpoint(std::max(p.m, kTileRows) * (column - finished) * p.k / kMultiplyAddsPerWork);
    finished = column;
  }
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#endif
