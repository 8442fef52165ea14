// GEMMs of rows of int8 digits with weights in blocks of codes.
#include "ops/simd/gemm/weight_kernels.h"
#include "ops/simd/integer/amx.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/gemm/code_gemm.cpp"
#include "ops/simd/gemm/strip-inl.h"
#include "ops/simd/integer/bytes-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::bytes {
namespace {

using tile::kPanelVectors;
using tile::kPanelWidth;
using tile::splat;
using tile::Strip;

template <class Step>
constexpr bool kSumsInShorts = requires { &Step::total; };

/// Adds the sums of one block to `total`. The zero points, if any, lie a panel's width after the scales.
HWY_INLINE void add_scaled(Vector sums, const DigitBlock& block, const float* scales, bool has_zero_points,
                           float* total) {
  Floats sum = hn::ConvertTo(tile::Tag(), sums);
  if (has_zero_points) sum = hn::NegMulAdd(tile::load(scales + kPanelWidth), splat(block.sum), sum);
  tile::store(hn::MulAdd(sum * tile::load(scales), splat(block.scale), tile::load(total)), total);
}

template <int kBits>
HWY_INLINE Vector field_of(Vector words, int field) {
  if constexpr (kBits == 8) return words;
  return hn::ShiftRightSame(words, field * kBits) &
         hn::Set(Tag(), static_cast<int32_t>(0x01010101U * ((1U << kBits) - 1)));
}

/// Fills `totals`, which is [kRows][kVectors] vectors.
template <class Step, int kBits, int kRows, int kVectors>
HWY_NOINLINE void add_code_products(const WeightLayout layout, const Strip<kVectors> strip,
                                    const std::array<const std::byte*, kRows> rows, bool fetches,
                                    float* totals) {
  constexpr int kFields = 8 / kBits;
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
          codes[v] = field_of<kBits>(hn::LoadU(Tag(), strip.template at<int32_t>(word, v)), field);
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
        add_scaled(sums[r][v], block, strip.template at<float>(scales, v), layout.has_zero_points,
                   totals + (r * kVectors + v) * kLanes);
      }
    }
  }
}

struct CodeGemm {
  const Gemm& problem;
  const WeightLayout& layout;
  const std::byte* panels;
  int digits;
  const std::byte* encoded;
};

template <class Step, int kBits, int kRows, int kVectors>
void multiply_code_tile(const CodeGemm& p, const Strip<kVectors>& strip, int64_t row) {
  const int64_t count = std::min<int64_t>(kRows, p.problem.m * p.digits - row);
  const int64_t row_bytes = digit_row_bytes(p.layout);
  std::array<const std::byte*, kRows> rows{};
  for (int r = 0; r < kRows; ++r) rows[r] = p.encoded + (row + std::min<int64_t>(r, count - 1)) * row_bytes;
  HWY_ALIGN std::array<float, kRows * kVectors * kLanes> sums;
  const int64_t first = p.digits == 1 ? row : row / 3;
  const int64_t finished = p.digits == 1 ? count : count / 3;
  for (int64_t r = first; r < first + finished && kRows > 3; ++r)
    prefetch<Cache::kL2>(p.problem.c + r * p.problem.c_stride + strip.column, strip.columns * sizeof(float));
  add_code_products<Step, kBits, kRows>(p.layout, strip, rows,
                                        row == 0 && !strip.is_last && !p.problem.b_is_cached, sums.data());
  (p.digits == 1 ? tile::store_sums<1> : tile::store_sums<3>)(p.problem, sums.data(), strip.kWidth, first,
                                                              finished, strip.column, strip.columns);
}

template <class Step, int kBits, int kRows, int kVectors>
void multiply_code_strips(const CodeGemm& p) {
  tile::for_each_strip<kVectors>(p.problem, p.layout, p.panels, [&](const Strip<kVectors>& strip) HWY_ATTR {
    for (int64_t row = 0; row < p.problem.m * p.digits; row += kRows)
      multiply_code_tile<Step, kBits, kRows>(p, strip, row);
  });
}

#if HWY_TARGET == HWY_AVX3
/// Some bands of rows times one panel, with the same bits as the kernel above gives. AMX sums one band of one
/// block while the vector unit scales the one before, and unpacks the codes of the next block.
template <int kBits>
class AmxBands {
 public:
  static constexpr int64_t kBandRows = AmxTiles::kMostRows;
  static constexpr int64_t kMostBands = 4;
  static_assert(kPanelWidth == AmxTiles::kBlockColumns);

  AmxBands(const CodeGemm& p, const Strip<kPanelVectors>& strip) : p_(p), strip_(strip) {}

  HWY_NOINLINE void multiply(const AmxTiles& tiles, int64_t row, int64_t bands) {
    const int64_t blocks = hwy::DivCeil(p_.layout.rows, p_.layout.block);
    const bool fetches = row == 0 && !strip_.is_last && !p_.problem.b_is_cached;
    std::fill_n(totals_.data(), bands * kBandSums, 0.0F);
    const auto digits_of = [&](int64_t block, int64_t band) {
      return p_.encoded + (row + band * kBandRows) * row_bytes_ +
             block * (sizeof(DigitBlock) + p_.layout.block);
    };
    const auto scale = [&](int64_t block, int64_t band) HWY_ATTR {
      add_band(digits_of(block, band), block, sums_[(block * bands + band) % 2].data(),
               &totals_[band * kBandSums]);
    };
    const uint8_t* next = unpack(0, fetches);
    for (int64_t block = 0; block < blocks; ++block) {
      const uint8_t* codes = next;
      if (block + 1 < blocks) next = unpack(block + 1, fetches);
      for (int64_t band = 0; band < bands; ++band) {
        tiles.multiply_block(reinterpret_cast<const int8_t*>(digits_of(block, band) + sizeof(DigitBlock)),
                             row_bytes_, codes, sums_[(block * bands + band) % 2].data());
        if (band > 0) scale(block, band - 1);
        if (band == 0 && block > 0) scale(block - 1, bands - 1);
      }
    }
    scale(blocks - 1, bands - 1);
    tile::store_sums<1>(p_.problem, totals_.data(), kPanelWidth, row, bands * kBandRows, strip_.column,
                        strip_.columns);
  }

 private:
  static constexpr int64_t kBandSums = kBandRows * kPanelWidth;

  /// A byte for each code of a block.
  HWY_INLINE const uint8_t* unpack(int64_t block, bool fetches) {
    const int64_t end = (block + 1) * block_words_;
    const int64_t start = end - p_.layout.block * kBits / 32 * kPanelWidth;
    for (int64_t word = end - block_words_; word < end && fetches; word += kPanelWidth)
      strip_.fetch_next<int32_t>(word);
    if constexpr (kBits == 8) return reinterpret_cast<const uint8_t*>(strip_.at<int32_t>(start, 0));
    int32_t* codes = codes_[block % 2].data();
    for (int64_t word = start; word < end; word += kPanelWidth) {
      WEFT_UNROLLED for (int field = 0; field < 8 / kBits; ++field) {
        WEFT_UNROLLED for (int v = 0; v < kPanelVectors; ++v, codes += kLanes) {
          hn::Store(field_of<kBits>(hn::LoadU(Tag(), strip_.at<int32_t>(word, v)), field), Tag(), codes);
        }
      }
    }
    return reinterpret_cast<const uint8_t*>(codes_[block % 2].data());
  }

  HWY_INLINE void add_band(const std::byte* digits, int64_t block, const int32_t* sums, float* totals) const {
    const float* scales = strip_.at<float>(block * block_words_, 0);
    const bool has_zero_points = p_.layout.has_zero_points;
    for (int64_t r = 0; r < kBandRows; ++r) {
      const DigitBlock header = *reinterpret_cast<const DigitBlock*>(digits + r * row_bytes_);
      WEFT_UNROLLED for (int64_t i = 0; i < kPanelWidth; i += kLanes) {
        add_scaled(hn::Load(Tag(), sums + r * kPanelWidth + i) + hn::Set(Tag(), header.start), header,
                   scales + i, has_zero_points, totals + r * kPanelWidth + i);
      }
    }
  }

  const CodeGemm& p_;
  const Strip<kPanelVectors>& strip_;
  const int64_t row_bytes_ = digit_row_bytes(p_.layout);
  const int64_t block_words_ = p_.layout.block_words() * kPanelWidth;
  HWY_ALIGN std::array<std::array<int32_t, WeightLayout::kLongestBlock / 4 * kPanelWidth>, 2> codes_;
  HWY_ALIGN std::array<std::array<int32_t, kBandSums>, 2> sums_;
  HWY_ALIGN std::array<float, kMostBands * kBandSums> totals_;
};

template <int kBits>
void multiply_codes_on_amx(const CodeGemm& p) {
  using Bands = AmxBands<kBits>;
  const AmxTiles tiles(Bands::kBandRows, p.layout.block);
  const int64_t bands = p.problem.m / Bands::kBandRows;
  tile::for_each_strip<kPanelVectors>(
      p.problem, p.layout, p.panels, [&](const Strip<kPanelVectors>& strip) HWY_ATTR {
        Bands kernel(p, strip);
        for (int64_t band = 0; band < bands; band += Bands::kMostBands)
          kernel.multiply(tiles, band * Bands::kBandRows, std::min(Bands::kMostBands, bands - band));
        for (int64_t row = bands * Bands::kBandRows; row < p.problem.m; row += 6)
          multiply_code_tile<DotStep, kBits, 6>(p, strip, row);
      });
}
#endif

template <class Step, int kBits>
void multiply_codes_by(const CodeGemm& p) {
  const int64_t rows = p.problem.m * p.digits;
#if HWY_TARGET == HWY_AVX3
  if (p.digits == 1 && rows >= AmxTiles::kMostRows && suits_amx(rows, p.layout.rows))
    return multiply_codes_on_amx<kBits>(p);
#endif
  if (rows == 1) return multiply_code_strips<Step, kBits, 1, 8>(p);
  if (rows <= 3) return multiply_code_strips<Step, kBits, 3, 4>(p);
  multiply_code_strips<Step, kBits, 6, kPanelVectors>(p);
}

}  // namespace

void multiply_codes(const Gemm& problem, const WeightLayout& layout, const std::byte* panels, int digits,
                    const std::byte* encoded) {
  const CodeGemm p{problem, layout, panels, digits, encoded};
  const bool dots = has_byte_dot_product();
  // NOLINTBEGIN(misc-redundant-expression): the steps are the same on some targets
  if (layout.bits() == 8)
    return (dots ? multiply_codes_by<DotStep, 8> : multiply_codes_by<WideningStep, 8>)(p);
  if (layout.bits() == 4) return (dots ? multiply_codes_by<DotStep, 4> : multiply_codes_by<NibbleStep, 4>)(p);
  (dots ? multiply_codes_by<DotStep, 2> : multiply_codes_by<NibbleStep, 2>)(p);
  // NOLINTEND(misc-redundant-expression)
}

}  // namespace weft::simd::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

void multiply_codes(const Gemm& problem, const WeightLayout& layout, const std::byte* panels, int digits,
                    const std::byte* encoded) {
  WEFT_SIMD_DISPATCH(bytes::multiply_codes)(problem, layout, panels, digits, encoded);
}

}  // namespace weft::simd
#endif
