#include "ops/quant/integer_matmul.h"

#include <algorithm>
#include <cstring>

#include "ops/nn/batch.h"

namespace weft {

simd::ByteMatrix byte_matrix(const Tensor& tensor, DType dtype) {
  return {tensor.data<uint8_t>(), dtype == DType::kInt8, broadcast_stride(tensor, -2),
          broadcast_stride(tensor, -1)};
}

simd::IntegerPacking packing_of(const Attributes& attrs, int64_t rows, int64_t columns) {
  return {rows, columns, attrs.get_int("spills"), attrs.get_int("terms")};
}

void check_packed(const simd::IntegerPacking& packing, const std::byte* packed) {
  require(simd::is_sound(packing, packed), ErrorCode::kInvalidModel, "the packed weights are damaged");
}

void copy_as_unsigned(const uint8_t* from, bool is_signed, uint8_t* to, int64_t count) {
  const uint64_t signs = is_signed ? 0x8080808080808080 : 0;
  int64_t i = 0;
  for (uint64_t eight = 0; i + 8 <= count; i += 8) {
    std::memcpy(&eight, from + i, sizeof(eight));
    eight ^= signs;
    std::memcpy(to + i, &eight, sizeof(eight));
  }
  for (; i < count; ++i) to[i] = static_cast<uint8_t>(from[i] ^ signs);
}

simd::ByteMatrix unsigned_rows(KernelContext& c, const Tensor& a) {
  const int64_t length = a.dim(-1);
  const int64_t stride = round_up(length, simd::kIntegerStepRows);
  const bool is_signed = a.dtype() == DType::kInt8;
  if (length == 0 || (!is_signed && stride == length)) return {a.data<uint8_t>(), false, stride, 1};
  const int64_t rows = a.size() / length;
  auto* staged = c.scratch<uint8_t>(checked_mul(rows, stride));
  for (int64_t row = 0; row < rows; ++row) {
    copy_as_unsigned(a.data<uint8_t>() + row * length, is_signed, staged + row * stride, length);
    std::fill_n(staged + row * stride + length, stride - length, 0);
  }
  return {staged, false, stride, 1};
}

int64_t block_height(int64_t rows) {
  return round_up(ceil_div(rows, ceil_div(rows, simd::kIntegerBlock)), 8);
}

void multiply_in_blocks(KernelContext& c, const simd::IntegerGemm& whole, const simd::IntegerPacking& packing,
                        const std::byte* packed) {
  constexpr int64_t kWidth = simd::kIntegerBlock;
  constexpr int64_t kTaskProducts = 1 << 19;
  const int64_t height = block_height(whole.rows);
  const int64_t down = ceil_div(whole.rows, height);
  const int64_t across = ceil_div(whole.columns, kWidth);
  // The larger operand is read once, and the other again and again from the cache.
  const bool goes_down = whole.columns > whole.rows;
  c.parallel_ranges(down * across, kTaskProducts / (height * kWidth * (packing.rows + 32)),
                    [&](int64_t first, int64_t last, int /*worker*/) {
                      for (int64_t index = first; index < last; ++index) {
                        const int64_t row = (goes_down ? index % down : index / across) * height;
                        const int64_t column = (goes_down ? index / down : index % across) * kWidth;
                        simd::multiply_integers({.a = whole.a + row * whole.a_stride,
                                                 .a_stride = whole.a_stride,
                                                 .a_zero_points = whole.a_zero_points.from(row, 0),
                                                 .rows = std::min(height, whole.rows - row),
                                                 .first_column = column,
                                                 .columns = std::min(kWidth, whole.columns - column),
                                                 .output = whole.output.from(row, column),
                                                 .row_block = goes_down ? index % down : 0,
                                                 .row_blocks = goes_down ? down : 1},
                                                packing, packed);
                      }
                    });
}

}  // namespace weft
