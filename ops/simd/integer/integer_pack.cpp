#include <algorithm>
#include <array>

#include "base/checked.h"
#include "ops/core/loops/block_copy.h"
#include "ops/simd/integer/integer_gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/integer/integer_pack.cpp"
#include "ops/simd/per_target.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<int32_t>;

constexpr int64_t kLanes = hn::MaxLanes(Tag());
constexpr int64_t kWidth = 2 * kLanes;
constexpr int64_t kStepWords = 2 * kWidth;

/// How much the positive weights of one 16-bit sum may add up to, and the negative ones: 255 · 128 < 2¹⁵.
constexpr int32_t kAllowance = 128;
constexpr int32_t kUnlimited = 4 * kAllowance;

/// The signed weights of one step that are not yet packed.
class Step {
 public:
  Step(const ByteMatrix& weights, int64_t rows, int64_t columns) {
    std::array<uint8_t, kIntegerStepRows * kWidth> bytes{};
    const int32_t zero = weights.is_signed ? 0 : 0x80;
    bytes.fill(zero);
    copy_block({reinterpret_cast<std::byte*>(const_cast<uint8_t*>(weights.data)), weights.row_stride,
                weights.column_stride},
               {reinterpret_cast<std::byte*>(bytes.data()), kWidth, 1}, std::min(rows, kIntegerStepRows),
               std::min(columns, kWidth), 1);
    for (size_t i = 0; i < bytes.size(); i += kLanes) {
      const auto wide = hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<uint8_t, Tag>(), &bytes[i]));
      hn::StoreU((wide ^ hn::Set(Tag(), zero ^ 0x80)) - hn::Set(Tag(), 0x80), Tag(), &left_[i]);
    }
  }

  void add_to_sums(int32_t* sums) const {
    for (size_t i = 0; i < left_.size(); i += kLanes) {
      int32_t* sum = sums + i % kWidth;
      hn::StoreU(hn::LoadU(Tag(), sum) + hn::LoadU(Tag(), &left_[i]), Tag(), sum);
    }
  }

  /// Packs as much as the allowance admits. Returns whether anything is left.
  bool take(int32_t allowance, int64_t terms, int32_t* words) {
    // Each so many of these rows meet in one sum.
    constexpr std::array kRows{0, 1, 4, 5, 2, 3, 6, 7};
    std::fill_n(words, kStepWords, 0);
    auto left_over = hn::Zero(Tag());
    for (int64_t column = 0; column < kWidth; column += kLanes) {
      for (int64_t first = 0; first < kIntegerStepRows; first += terms) {
        auto highest = hn::Set(Tag(), allowance);
        auto lowest = hn::Set(Tag(), -allowance);
        for (const int row : std::span(kRows).subspan(first, terms)) {
          int32_t* place = &left_[row * kWidth + column];
          const auto weight = hn::LoadU(Tag(), place);
          const auto taken = hn::Max(hn::Min(weight, highest), lowest);
          highest -= hn::Max(taken, hn::Zero(Tag()));
          lowest -= hn::Min(taken, hn::Zero(Tag()));
          hn::StoreU(weight - taken, Tag(), place);
          left_over |= weight - taken;
          int32_t* word = words + row / 4 * kWidth + column;
          const auto byte = hn::ShiftLeftSame(taken & hn::Set(Tag(), 0xff), row % 4 * 8);
          hn::StoreU(hn::LoadU(Tag(), word) | byte, Tag(), word);
        }
      }
    }
    return !hn::AllTrue(Tag(), left_over == hn::Zero(Tag()));
  }

 private:
  std::array<int32_t, kIntegerStepRows * kWidth> left_;
};

}  // namespace

int64_t count_spills(const ByteMatrix& weights, int64_t rows, int64_t columns, int64_t terms) {
  std::array<int32_t, kStepWords> ignored{};
  int64_t spills = 0;
  for (int64_t row = 0; row < rows; row += kIntegerStepRows) {
    for (int64_t column = 0; column < columns; column += kWidth) {
      Step step(weights.from(row, column), rows - row, columns - column);
      while (step.take(kAllowance, terms, ignored.data())) ++spills;
    }
  }
  return spills;
}

void pack_steps(const ByteMatrix& weights, const IntegerPacking& packing, std::byte* packed) {
  const auto words = [&](int64_t offset) { return reinterpret_cast<int32_t*>(packed + offset); };
  const int32_t allowance = packing.spills == IntegerPacking::kWhole ? kUnlimited : kAllowance;
  int32_t spills = 0;
  for (int64_t panel = 0; panel < packing.panels; ++panel) {
    const int64_t column = panel * kWidth;
    for (int32_t place = 0; place < packing.steps; ++place) {
      const int64_t row = place * kIntegerStepRows;
      Step step(weights.from(row, column), packing.rows - row, packing.columns - column);
      step.add_to_sums(words(packing.column_sums) + column);
      int32_t* target = words(0) + (panel * packing.steps + place) * kStepWords;
      while (step.take(allowance, packing.terms, target)) {
        target = words(packing.spill_steps) + spills * kStepWords;
        words(packing.spill_places)[spills++] = place;
      }
    }
    words(packing.first_spills)[panel + 1] = spills;
  }
}

}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

int64_t integer_panel_width() { return int64_t{2} * float_lanes(); }

IntegerPacking::IntegerPacking(int64_t row_count, int64_t column_count, int64_t spill_count,
                               int64_t term_count)
    : rows(row_count), columns(column_count), spills(spill_count), terms(term_count) {
  require(terms == 2 || terms == 4, "a sum has ", terms, " terms; expected 2 or 4");
  // Within these limits the tables fit in int32, and no size below overflows.
  constexpr int64_t kMost = int64_t{1} << 30;
  require(
      rows >= 0 && rows <= kMost && columns >= 0 && columns <= kMost && spills >= kWhole && spills <= kMost,
      ErrorCode::kLimit, "cannot pack ", rows, " by ", columns, " integer weights; the limit is ", kMost,
      " each way");
  constexpr int64_t kWord = sizeof(int32_t);
  const int64_t width = integer_panel_width();
  const int64_t stored_spills = std::max<int64_t>(spills, 0);
  panels = ceil_div(columns, width);
  steps = ceil_div(rows, kIntegerStepRows);
  spill_steps = panels * steps * width * kIntegerStepRows;
  column_sums = spill_steps + stored_spills * width * kIntegerStepRows;
  zero_points = column_sums + panels * width * kWord;
  first_spills = zero_points + panels * width * kWord;
  spill_places = first_spills + (panels + 1) * kWord;
  bytes = round_up(spill_places + stored_spills * kWord, 64);
}

IntegerPacking choose_packing(const ByteMatrix& weights, int64_t rows, int64_t columns) {
  const IntegerPacking whole(rows, columns);
  if (!HWY_ARCH_X86 || has_byte_dot_product()) return whole;
  // A step with sums of four terms takes 5 instructions, one with sums of two 6, and one that widens
  // about 11.
  const int64_t steps = whole.panels * whole.steps;
  const int64_t of_four = WEFT_SIMD_DISPATCH(count_spills)(weights, rows, columns, 4);
  if (5 * (steps + of_four) <= 6 * steps) return {rows, columns, of_four, 4};
  const int64_t of_two = WEFT_SIMD_DISPATCH(count_spills)(weights, rows, columns, 2);
  if (std::min(5 * (steps + of_four), 6 * (steps + of_two)) > 11 * steps) return whole;
  return 5 * (steps + of_four) < 6 * (steps + of_two) ? IntegerPacking(rows, columns, of_four, 4)
                                                      : IntegerPacking(rows, columns, of_two, 2);
}

void pack_integers(const ByteMatrix& weights, const ByteMatrix& zero_points, const IntegerPacking& packing,
                   std::byte* packed) {
  std::fill(packed + packing.column_sums, packed + packing.bytes, std::byte{0});
  WEFT_SIMD_DISPATCH(pack_steps)(weights, packing, packed);
  auto* signed_points = reinterpret_cast<int32_t*>(packed + packing.zero_points);
  for (int64_t column = 0; column < packing.columns; ++column)
    signed_points[column] = zero_points.as_unsigned(0, column) - 128;
}

bool is_sound(const IntegerPacking& packing, const std::byte* packed) {
  const auto* firsts = reinterpret_cast<const int32_t*>(packed + packing.first_spills);
  const auto* places = reinterpret_cast<const int32_t*>(packed + packing.spill_places);
  const int64_t spills = std::max<int64_t>(packing.spills, 0);
  return firsts[0] == 0 && firsts[packing.panels] == spills &&
         std::is_sorted(firsts, firsts + packing.panels + 1) &&
         std::all_of(places, places + spills,
                     [&](int32_t place) { return place >= 0 && place < packing.steps; });
}

}  // namespace weft::simd
#endif
