// Narrow weights as floats: in memory, for the float32 GEMM, or in registers.
#include "ops/simd/gemm/weight_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/gemm/widen.cpp"
#include "ops/simd/gemm/strip-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

using WordTag = hn::RebindToSigned<Tag>;

template <WeightFormat kFormat>
HWY_INLINE Vector load_halves(const uint16_t* halves) {
  const auto bits = hn::PromoteTo(WordTag(), hn::LoadU(hn::Rebind<uint16_t, Tag>(), halves));
  if constexpr (kFormat == WeightFormat::kBFloat16) return hn::BitCast(Tag(), hn::ShiftLeft<16>(bits));
  const Vector wide = hn::PromoteTo(
      Tag(), hn::LoadU(hn::Rebind<hwy::float16_t, Tag>(), reinterpret_cast<const hwy::float16_t*>(halves)));
  if constexpr (HWY_TARGET != HWY_SSSE3) return wide;
  // Highway's emulation takes infinities and NaNs for numbers.
  const auto exponent = hn::Set(WordTag(), 0x7c00);
  return hn::Or(wide,
                hn::IfThenElseZero(hn::RebindMask(Tag(), (bits & exponent) == exponent), splat(kInfinity)));
}

template <WeightFormat kFormat>
void widen_halves(const std::byte* panel, int64_t first_row, int64_t rows, float* floats) {
  const uint16_t* halves = reinterpret_cast<const uint16_t*>(panel) + first_row * kPanelWidth;
  for (int64_t i = 0; i < rows * kPanelWidth; i += kPanelWidth) {
    WEFT_UNROLLED for (int64_t j = 0; j < kPanelWidth; j += kLanes) {
      store(load_halves<kFormat>(halves + i + j), floats + i + j);
    }
  }
}

void widen_codes(const WeightLayout& layout, const std::byte* panel, int64_t row, int64_t end,
                 float* floats) {
  const int bits = layout.bits();
  const auto mask = hn::Set(WordTag(), (1 << bits) - 1);
  while (row < end) {
    const float* parameters = reinterpret_cast<const float*>(panel + layout.bytes_before(row) * kPanelWidth);
    const auto* words =
        reinterpret_cast<const int32_t*>(parameters + (layout.has_zero_points ? 2 : 1) * kPanelWidth);
    Vector scales[kPanelVectors];
    Vector zero_points[kPanelVectors];
    WEFT_UNROLLED for (int v = 0; v < kPanelVectors; ++v) {
      scales[v] = load(parameters + v * kLanes);
      zero_points[v] = splat(static_cast<float>(1 << (bits - 1))) +
                       (layout.has_zero_points ? load(parameters + kPanelWidth + v * kLanes) : zeros());
    }
    const int64_t block_end = std::min(end, (row | (layout.block - 1)) + 1);
    for (auto bit = static_cast<unsigned>((row & (layout.block - 1)) * bits); row < block_end;
         ++row, bit += bits, floats += kPanelWidth) {
      WEFT_UNROLLED for (int v = 0; v < kPanelVectors; ++v) {
        const auto codes =
            hn::ShiftRightSame(hn::LoadU(WordTag(), words + bit / 32 * kPanelWidth + v * kLanes),
                               static_cast<int>(bit % 32)) &
            mask;
        store((hn::ConvertTo(Tag(), codes) - zero_points[v]) * scales[v], floats + v * kLanes);
      }
    }
  }
}

/// Adds the products of these rows of a, from `k` to `end`, to `totals`.
template <WeightFormat kFormat, int kRows, int kVectors>
HWY_NOINLINE void add_half_products(const std::array<const float*, kRows>& rows, const Strip<kVectors> strip,
                                    int64_t k, int64_t end, float* totals) {
  Vector sums[kRows][kVectors];
  WEFT_UNROLLED for (auto& row : sums) { WEFT_UNROLLED for (Vector& sum : row) sum = zeros(); }
  for (; k < end; ++k) {
    if (kRows > 1 && !strip.is_last) strip.template fetch_next<uint16_t>(k * kPanelWidth);
    WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const Vector weights = load_halves<kFormat>(strip.template at<uint16_t>(k * kPanelWidth, v));
      WEFT_UNROLLED for (int r = 0; r < kRows; ++r) {
        sums[r][v] = hn::MulAdd(splat(rows[r][k]), weights, sums[r][v]);
      }
    }
  }
  WEFT_UNROLLED for (auto& row : sums) {
    WEFT_UNROLLED for (const Vector& sum : row) {
      store(load(totals) + sum, totals);
      totals += kLanes;
    }
  }
}

template <WeightFormat kFormat, int kRows, int kVectors>
void multiply_half_strips(const Gemm& p, const WeightLayout& layout, const std::byte* panels) {
  constexpr int64_t kLongestSum = 1024;
  for_each_strip<kVectors>(p, layout, panels, [&](const Strip<kVectors>& strip) HWY_ATTR {
    for (int64_t row = 0; row < p.m; row += kRows) {
      std::array<const float*, kRows> rows{};
      for (int r = 0; r < kRows; ++r) rows[r] = p.a + std::min(row + r, p.m - 1) * p.a_stride;
      HWY_ALIGN std::array<float, kRows * kVectors * kLanes> sums{};
      for (int64_t k = 0; k < p.k; k += kLongestSum)
        add_half_products<kFormat, kRows>(rows, strip, k, std::min(p.k, k + kLongestSum), sums.data());
      store_sums<1>(p, sums.data(), strip.kWidth, row, std::min<int64_t>(kRows, p.m - row), strip.column,
                    strip.columns);
    }
  });
}

template <WeightFormat kFormat>
void multiply_halves_of(const Gemm& p, const WeightLayout& layout, const std::byte* panels) {
  (p.m == 1 ? multiply_half_strips<kFormat, 1, 8>
            : multiply_half_strips<kFormat, 4, kPanelVectors>)(p, layout, panels);
}

}  // namespace

void widen_weights(const WeightLayout& layout, const std::byte* panel, int64_t panel_count, int64_t first_row,
                   int64_t rows, float* floats) {
  for (; panel_count > 0;
       --panel_count, panel += layout.column_bytes() * kPanelWidth, floats += rows * kPanelWidth) {
    if (layout.format == WeightFormat::kFloat16) {
      widen_halves<WeightFormat::kFloat16>(panel, first_row, rows, floats);
    } else if (layout.format == WeightFormat::kBFloat16) {
      widen_halves<WeightFormat::kBFloat16>(panel, first_row, rows, floats);
    } else {
      widen_codes(layout, panel, first_row, first_row + rows, floats);
    }
  }
}

void multiply_halves(const Gemm& p, const WeightLayout& layout, const std::byte* panels) {
  (layout.format == WeightFormat::kFloat16 ? multiply_halves_of<WeightFormat::kFloat16>
                                           : multiply_halves_of<WeightFormat::kBFloat16>)(p, layout, panels);
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

void widen_weights(const WeightLayout& layout, const std::byte* panels, int64_t panel_count,
                   int64_t first_row, int64_t rows, float* floats) {
  WEFT_SIMD_DISPATCH(tile::widen_weights)(layout, panels, panel_count, first_row, rows, floats);
}

void multiply_halves(const Gemm& problem, const WeightLayout& layout, const std::byte* panels) {
  WEFT_SIMD_DISPATCH(tile::multiply_halves)(problem, layout, panels);
}

}  // namespace weft::simd
#endif
