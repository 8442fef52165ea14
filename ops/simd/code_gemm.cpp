// Products of rows of int8 digits with weights in blocks of codes.
#include <cmath>

#include "ops/simd/weight_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/code_gemm.cpp"
#include "ops/simd/bytes-inl.h"
#include "ops/simd/strip-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::bytes {
namespace {

using tile::kPanelVectors;
using tile::kPanelWidth;
using tile::splat;
using tile::Strip;

constexpr float kLargestDigit = 127;

/// One shift and one mask take the same field out of the four bytes of a word. The digits are put in the
/// order in which their codes then come.
constexpr std::array<int8_t, 16> field_order(int fields) {
  std::array<int8_t, 16> order{};
  for (int i = 0; i < 16; ++i)
    order[i] = static_cast<int8_t>(i / (4 * fields) * 4 * fields + i % 4 * fields + i / 4 % fields);
  return order;
}
constexpr std::array kFieldOrders{field_order(4), field_order(2), field_order(1)};

/// Infinite or NaN if an element is.
HWY_INLINE float peak_of(const float* x, int64_t count) {
  Vector peak = hn::Zero(Tag());
  for (int64_t i = 0; i < count; i += kLanes)
    peak = hn::Max(peak, hn::BitCast(Tag(), hn::Abs(tile::load(x + i))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Tag(), peak)));
}

/// Some whole blocks of a row. Each loop takes them all, so that their long chains of steps overlap.
class DigitEncoder {
 public:
  static constexpr int64_t kMostFloats = 512;

  HWY_INLINE DigitEncoder(const float* x, int64_t count, const WeightLayout& layout)
      : x_(x),
        block_(layout.block),
        blocks_((count + block_ - 1) >> std::countr_zero<uint64_t>(block_)),
        bits_(layout.bits()) {
    if (count < blocks_ * block_) {
      std::fill(std::copy_n(x, count, rest_.data()), rest_.data() + blocks_ * block_, 0);
      x_ = rest_.data();
    }
    for (int64_t b = 0; b < blocks_; ++b) scales_[b] = peak_of(x_ + b * block_, block_) * (1 / kLargestDigit);
  }

  /// Rounds what is left to multiples of each block's scale.
  template <bool kIsLast>
  HWY_INLINE void take_digit(std::byte* encoded) {
    constexpr float kSmallestScale = 0x1p-125F;
    const hn::Rebind<int8_t, Tag> narrow;
    const int32_t offset = (1 << (bits_ - 1)) - unsigned_shift();
    const int64_t block_bytes = sizeof(DigitBlock) + block_;
    for (int64_t b = 0; b < blocks_; ++b) {
      const float scale = std::isfinite(scales_[b]) ? scales_[b] : NAN;
      const Floats inverse = splat(scale > kSmallestScale ? 1 / scale : 0);
      auto* header = reinterpret_cast<DigitBlock*>(encoded + b * block_bytes);
      Vector sums = hn::Zero(Tag());
      for (int64_t i = 0; i < block_; i += kLanes) {
        const Floats value = tile::load(x_ + b * block_ + i);
        const Vector digits = nearest(clipped(value * inverse, {-kLargestDigit, kLargestDigit}));
        if (!kIsLast)
          tile::store(hn::NegMulAdd(hn::ConvertTo(tile::Tag(), digits), splat(scale), value),
                      &rest_[b * block_ + i]);
        hn::StoreU(hn::DemoteTo(narrow, digits), narrow, reinterpret_cast<int8_t*>(header + 1) + i);
        sums += digits;
      }
      const int32_t sum = hn::GetLane(hn::SumOfLanes(Tag(), sums));
      *header = {scale, static_cast<float>(sum), -offset * sum};
      scales_[b] = scale * (1 / (2 * kLargestDigit));
    }
    x_ = rest_.data();
    const hn::Full128<int8_t> sixteen;
    const auto order = hn::LoadU(sixteen, kFieldOrders[bits_ / 4].data());
    for (int64_t b = 0; b < blocks_ && bits_ < 8; ++b) {
      auto* digits = reinterpret_cast<int8_t*>(encoded + b * block_bytes + sizeof(DigitBlock));
      for (int64_t i = 0; i < block_; i += 16)
        hn::StoreU(hn::TableLookupBytes(hn::LoadU(sixteen, digits + i), order), sixteen, digits + i);
    }
  }

 private:
  const float* x_;
  int64_t block_;
  int64_t blocks_;
  int bits_;
  std::array<float, kMostFloats / WeightLayout::kShortestBlock> scales_;
  HWY_ALIGN std::array<float, kMostFloats> rest_;
};

template <class Step>
constexpr bool kSumsInShorts = requires { &Step::total; };

/// Fills `totals`, which is [kRows][kVectors] vectors.
template <class Step, int kBits, int kRows, int kVectors>
HWY_NOINLINE void add_code_products(const WeightLayout layout, const Strip<kVectors> strip,
                                    const std::array<const std::byte*, kRows> rows, bool fetches,
                                    float* totals) {
  constexpr int kFields = 8 / kBits;
  const Vector mask = hn::Set(Tag(), static_cast<int32_t>(0x01010101U * ((1U << kBits) - 1)));
  WEFT_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) tile::store(tile::zeros(), totals + i * kLanes);
  int64_t word = 0;   // Into each panel.
  int64_t digit = 0;  // Into each row.
  for (int64_t first = 0; first < layout.rows; first += layout.block) {
    const auto header = [&, start = digit](int r) {
      return reinterpret_cast<const DigitBlock*>(rows[r] + start);
    };
    const int64_t scales = word;
    for (int i = layout.has_zero_points ? 2 : 1; i > 0; --i, word += kPanelWidth)
      if (fetches) strip.template fetch_next<float>(word);
    digit += sizeof(DigitBlock);
    Vector sums[kRows][kVectors];
    WEFT_UNROLLED for (int r = 0; r < kRows; ++r) {
      WEFT_UNROLLED for (Vector& sum : sums[r]) {
        sum = hn::Set(Tag(), kSumsInShorts<Step> ? 0 : header(r)->start);
      }
    }
    for (const int64_t end = digit + layout.block; digit < end; word += kPanelWidth) {
      if (fetches) strip.template fetch_next<int32_t>(word);
      WEFT_UNROLLED for (int field = 0; field < kFields; ++field, digit += 4) {
        if (kRows > 1) asm volatile("" ::: "memory");  // To keep the words loaded would spill the sums.
        Vector codes[kVectors];
        WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
          codes[v] = hn::LoadU(Tag(), strip.template at<int32_t>(word, v));
          if (kBits < 8) codes[v] = hn::ShiftRightSame(codes[v], field * kBits) & mask;
        }
        WEFT_UNROLLED for (int r = 0; r < kRows; ++r) {
          const Vector four = repeat_four(reinterpret_cast<const uint8_t*>(rows[r]) + digit);
          WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = Step::add_four(sums[r][v], codes[v], four);
          }
        }
      }
    }
    WEFT_UNROLLED for (int r = 0; r < kRows; ++r) {
      const DigitBlock block = *header(r);
      WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
        if constexpr (kSumsInShorts<Step>) sums[r][v] = Step::total(sums[r][v]) + hn::Set(Tag(), block.start);
        Floats sum = hn::ConvertTo(tile::Tag(), sums[r][v]);
        if (layout.has_zero_points)
          sum = hn::NegMulAdd(tile::load(strip.template at<float>(scales + kPanelWidth, v)), splat(block.sum),
                              sum);
        float* total = totals + (r * kVectors + v) * kLanes;
        tile::store(hn::MulAdd(sum * tile::load(strip.template at<float>(scales, v)), splat(block.scale),
                               tile::load(total)),
                    total);
      }
    }
  }
}

struct CodeProduct {
  const Product& product;
  const WeightLayout& layout;
  const std::byte* panels;
  int digits;
  const std::byte* encoded;
};

template <class Step, int kBits, int kRows, int kVectors>
void multiply_code_tile(const CodeProduct& p, const Strip<kVectors>& strip, int64_t row) {
  const int64_t count = std::min<int64_t>(kRows, p.product.m * p.digits - row);
  const int64_t row_bytes = digit_row_bytes(p.layout);
  std::array<const std::byte*, kRows> rows{};
  for (int r = 0; r < kRows; ++r) rows[r] = p.encoded + (row + std::min<int64_t>(r, count - 1)) * row_bytes;
  HWY_ALIGN std::array<float, kRows * kVectors * kLanes> sums;
  const int64_t first = p.digits == 1 ? row : row / 3;
  const int64_t finished = p.digits == 1 ? count : count / 3;
  for (int64_t r = first; r < first + finished && kRows > 3; ++r)
    prefetch<Cache::kSecond>(p.product.c + r * p.product.c_stride + strip.column,
                             strip.columns * sizeof(float));
  add_code_products<Step, kBits, kRows>(p.layout, strip, rows,
                                        row == 0 && !strip.is_last && !p.product.b_is_cached, sums.data());
  (p.digits == 1 ? tile::store_sums<1> : tile::store_sums<3>)(p.product, sums.data(), strip.kWidth, first,
                                                              finished, strip.column, strip.columns);
}

template <class Step, int kBits, int kRows, int kVectors>
void multiply_code_strips(const CodeProduct& p) {
  tile::for_each_strip<kVectors>(p.product, p.layout, p.panels, [&](const Strip<kVectors>& strip) HWY_ATTR {
    for (int64_t row = 0; row < p.product.m * p.digits; row += kRows)
      multiply_code_tile<Step, kBits, kRows>(p, strip, row);
  });
}

template <class Step, int kBits>
void multiply_codes_by(const CodeProduct& p) {
  const int64_t rows = p.product.m * p.digits;
  if (rows == 1) return multiply_code_strips<Step, kBits, 1, 8>(p);
  if (rows <= 3) return multiply_code_strips<Step, kBits, 3, 4>(p);
  multiply_code_strips<Step, kBits, 6, kPanelVectors>(p);
}

}  // namespace

void encode_digits(const float* row, const WeightLayout& layout, int digits, std::byte* encoded) {
  const int64_t row_bytes = digit_row_bytes(layout);
  for (int64_t first = 0; first < layout.rows; first += DigitEncoder::kMostFloats) {
    DigitEncoder encoder(row + first, std::min(DigitEncoder::kMostFloats, layout.rows - first), layout);
    std::byte* blocks =
        encoded + first + (first >> std::countr_zero<uint64_t>(layout.block)) * sizeof(DigitBlock);
    for (int digit = 1; digit < digits; ++digit, blocks += row_bytes) encoder.take_digit<false>(blocks);
    encoder.take_digit<true>(blocks);
  }
}

void multiply_codes(const Product& product, const WeightLayout& layout, const std::byte* panels, int digits,
                    const std::byte* encoded) {
  const CodeProduct p{product, layout, panels, digits, encoded};
  const bool dots = has_byte_dot_product();
  if (layout.bits() == 8)
    return (dots ? multiply_codes_by<DotStep, 8> : multiply_codes_by<WideningStep, 8>)(p);
  if (layout.bits() == 4) return (dots ? multiply_codes_by<DotStep, 4> : multiply_codes_by<NibbleStep, 4>)(p);
  (dots ? multiply_codes_by<DotStep, 2> : multiply_codes_by<NibbleStep, 2>)(p);
}

}  // namespace weft::simd::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

int64_t digit_row_bytes(const WeightLayout& layout) {
  return ((layout.rows + layout.block - 1) >> std::countr_zero<uint64_t>(layout.block)) *
         (int64_t{sizeof(DigitBlock)} + layout.block);
}

void encode_digits(const float* row, const WeightLayout& layout, int digits, std::byte* encoded) {
  WEFT_SIMD_DISPATCH(bytes::encode_digits)(row, layout, digits, encoded);
}

void multiply_codes(const Product& product, const WeightLayout& layout, const std::byte* panels, int digits,
                    const std::byte* encoded) {
  WEFT_SIMD_DISPATCH(bytes::multiply_codes)(product, layout, panels, digits, encoded);
}

}  // namespace weft::simd
#endif
