#include "ops/simd/gemm/weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "base/checked.h"
#include "ops/core/loops/block_copy.h"
#include "ops/simd/gemm/weight_kernels.h"
#include "ops/simd/integer/integer_gemm.h"
#include "ops/simd/math/floats.h"

namespace weft::simd {
namespace {

constexpr int64_t kWordBytes = sizeof(uint32_t);
constexpr TypeSet kSignedCodes{DType::kInt8, DType::kInt4, DType::kInt2};

/// Without a dot product of bytes, the products of a block are summed in 16 bits.
int64_t longest_block() { return has_byte_dot_product() ? WeightLayout::kLongestBlock : 32; }

Block elements_of(const WeightMatrix& m) {
  return {const_cast<std::byte*>(m.data) + m.first * element_size(m.dtype), m.row_stride, m.column_stride};
}

void pack_floats(const WeightMatrix& m, const WeightLayout& /*layout*/, std::byte* panel) {
  auto* floats = reinterpret_cast<float*>(panel);
  pack_panels({reinterpret_cast<const float*>(m.data) + m.first, m.row_stride, m.column_stride}, m.rows,
              m.columns, floats);
  flush_subnormals(floats, m.rows * panel_width());
}

void pack_halves(const WeightMatrix& m, const WeightLayout& layout, std::byte* panel) {
  constexpr uint16_t kBFloat16Exponent = 0x7f80;
  copy_block(elements_of(m), {panel, panel_width(), 1}, m.rows, m.columns, sizeof(uint16_t));
  if (layout.format != WeightFormat::kBFloat16) return;
  for (uint16_t& half : std::span(reinterpret_cast<uint16_t*>(panel), m.rows * panel_width()))
    half = (half & kBFloat16Exponent) != 0 ? half : 0;
}

/// The word of a column that starts at this row. Rows beyond the last have the code 0.
uint32_t word_at(const WeightMatrix& m, unsigned bits, int64_t row, int64_t column) {
  const auto count = static_cast<unsigned>(std::clamp<int64_t>(m.rows - row, 0, 32 / bits));
  uint64_t bit = (m.first + row * m.row_stride + column * m.column_stride) * bits;
  uint32_t word = 0;
  if (m.row_stride == 1 && bit % 8 == 0 && count * bits == 32) {
    std::memcpy(&word, m.data + bit / 8, sizeof word);
    return word;
  }
  for (unsigned i = 0; i < count; ++i, bit += m.row_stride * bits)
    word |= (std::to_integer<uint32_t>(m.data[bit / 8]) >> bit % 8 & ((1U << bits) - 1)) << i * bits;
  return word;
}

/// The zero point of a block, as the layout counts it.
float centred_zero_point(const WeightMatrix& m, int64_t block, int64_t column) {
  const float given = m.zero_points.data != nullptr ? *m.zero_points.from(block, column).data : 0;
  return kSignedCodes.contains(m.dtype) ? given
                                        : given - static_cast<float>(1 << (element_bits(m.dtype) - 1));
}

void pack_codes(const WeightMatrix& m, const WeightLayout& layout, std::byte* panel) {
  const int64_t width = panel_width();
  const unsigned bits = layout.bits();
  const uint32_t signs = kSignedCodes.contains(m.dtype) ? UINT32_MAX / ((1U << bits) - 1) << (bits - 1) : 0;
  auto* words = reinterpret_cast<uint32_t*>(panel);
  const auto append_row = [&](const auto& word_of) {
    for (int64_t column = 0; column < m.columns; ++column)
      words[column] = std::bit_cast<uint32_t>(word_of(column));
    words += width;
  };
  for (int64_t first = 0; first < m.rows; first += layout.block) {
    const int64_t block = first / m.block_rows;
    append_row([&](int64_t column) { return *m.scales.from(block, column).data; });
    if (layout.has_zero_points)
      append_row([&](int64_t column) { return centred_zero_point(m, block, column); });
    for (int64_t row = first; row < first + layout.block; row += 32 / bits)
      append_row([&](int64_t column) { return word_at(m, bits, row, column) ^ signs; });
  }
}

struct FormatTraits {
  TypeSet dtypes;
  int bits;
  void (*pack_panel)(const WeightMatrix&, const WeightLayout&, std::byte* panel);
  /// Up to so many rows, weights are not widened in memory: without a dot product of bytes, and with one.
  std::array<int64_t, 2> few_rows;
};

constexpr std::array<FormatTraits, 6> kFormats{{
    {{DType::kFloat32}, 32, pack_floats, {0, 0}},
    {{DType::kFloat16}, 16, pack_halves, {8, 8}},
    {{DType::kBFloat16}, 16, pack_halves, {8, 8}},
    {{DType::kInt8, DType::kUInt8}, 8, pack_codes, {2, 12}},
    {{DType::kInt4, DType::kUInt4}, 4, pack_codes, {4, 12}},
    {{DType::kInt2, DType::kUInt2}, 2, pack_codes, {4, 12}},
}};

const FormatTraits& traits_of(WeightFormat format) { return kFormats[static_cast<size_t>(format)]; }

}  // namespace

std::optional<WeightFormat> format_for(DType dtype) {
  for (size_t i = 0; i < kFormats.size(); ++i) {
    if (kFormats[i].dtypes.contains(dtype)) return static_cast<WeightFormat>(i);
  }
  return std::nullopt;
}

int WeightLayout::bits() const { return traits_of(format).bits; }

bool WeightLayout::is_sound() const {
  constexpr int64_t kMostRows = int64_t{1} << 48;
  if (static_cast<size_t>(format) >= kFormats.size() || rows < 0 || rows > kMostRows) return false;
  return !has_codes() || (rows > 0 && block >= kShortestBlock && block <= longest_block() &&
                          std::has_single_bit<uint64_t>(block));
}

int64_t WeightLayout::bytes_before(int64_t row) const {
  return has_codes() ? (row >> std::countr_zero<uint64_t>(block)) * block_words() * kWordBytes
                     : row * bits() / 8;
}

int64_t WeightLayout::column_bytes() const { return bytes_before(has_codes() ? rows + block - 1 : rows); }

int64_t WeightLayout::bytes(int64_t columns) const {
  return checked_mul(column_bytes(), checked_mul(ceil_div(columns, panel_width()), panel_width()));
}

WeightMatrix WeightMatrix::part(int64_t column, int64_t count) const {
  WeightMatrix part = *this;
  part.first += column * column_stride;
  part.columns = count;
  if (scales.data != nullptr) part.scales = scales.from(0, column);
  if (zero_points.data != nullptr) part.zero_points = zero_points.from(0, column);
  return part;
}

WeightLayout WeightMatrix::layout() const {
  WeightLayout layout{format_for(dtype).value_or(WeightFormat::kFloat32), rows};
  if (!layout.has_codes()) return layout;
  layout.block = std::gcd(longest_block(), block_rows < rows ? block_rows : round_up(rows, 32));
  const int64_t blocks = zero_points.row_stride != 0 ? ceil_div(rows, block_rows) : 1;
  for (int64_t block = 0; block < blocks && !layout.has_zero_points; ++block) {
    for (int64_t column = 0; column < columns; ++column)
      layout.has_zero_points |= centred_zero_point(*this, block, column) != 0;
  }
  return layout;
}

void pack_weights(const WeightMatrix& matrix, const WeightLayout& layout, std::byte* panels) {
  const int64_t width = panel_width();
  for (int64_t column = 0; column < matrix.columns; column += width, panels += layout.bytes(width)) {
    const int64_t count = std::min(width, matrix.columns - column);
    if (count < width) std::fill_n(panels, layout.bytes(width), std::byte{0});
    traits_of(layout.format).pack_panel(matrix.part(column, count), layout, panels);
  }
}

WeightKernel::WeightKernel(const WeightLayout& layout, int64_t rows, bool int8_activations)
    : layout_(layout) {
  const bool few = rows <= traits_of(layout.format).few_rows[has_byte_dot_product() ? 1 : 0];
  if (layout.has_codes()) digits_ = int8_activations ? 1 : few ? 3 : 0;
  in_registers_ = layout.bits() == 16 && few;
}

int64_t WeightKernel::workspace_floats() const { return widens() ? widening_workspace_floats() : 0; }

int64_t WeightKernel::encoded_row_bytes() const {
  return digits_ > 0 ? digits_ * digit_row_bytes(layout_) : 0;
}

void WeightKernel::encode(const float* a, int64_t a_stride, int64_t rows, std::byte* encoded) const {
  for (int64_t row = 0; row < rows && digits_ > 0; ++row)
    encode_digits(a + row * a_stride, layout_, digits_, encoded + row * encoded_row_bytes());
}

void WeightKernel::multiply(const Gemm& problem, const std::byte* panels, const std::byte* encoded,
                            float* workspace) const {
  if (digits_ > 0) return multiply_codes(problem, layout_, panels, digits_, encoded);
  if (in_registers_) return multiply_halves(problem, layout_, panels);
  Gemm whole = problem;
  if (widens()) {
    whole.narrow_b = {&layout_, panels, workspace};
  } else {
    whole.packed_b = reinterpret_cast<const float*>(panels);
  }
  simd::multiply(whole);
}

}  // namespace weft::simd
