// Rounds rows of floats to the int8 digits that multiply weights in blocks of codes.
#include <cmath>

#include "ops/simd/gemm/weight_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/gemm/digits.cpp"
#include "ops/simd/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::bytes {
namespace {

using tile::splat;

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

}  // namespace weft::simd::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

int64_t digit_row_bytes(const WeightLayout& layout) {
  return ((layout.rows + layout.block - 1) >> std::countr_zero<uint64_t>(layout.block)) *
         (int64_t{sizeof(DigitBlock)} + layout.block);
}

void encode_digits(const float* row, const WeightLayout& layout, int digits, std::byte* encoded) {
  WEFT_SIMD_DISPATCH(bytes::encode_digits)(row, layout, digits, encoded);
}

}  // namespace weft::simd
#endif
