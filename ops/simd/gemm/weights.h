// Packed weights, in every format. A matrix is cut into panels of panel_width() columns, which lie end to
// end:
//
//   floats and halves   [row][column]
//   codes               [block]{scales[column], zero points[column], words[step][column]}
//
// A 32-bit word holds the unsigned codes of consecutive rows, the first in its lowest bits. A weight is
// (code - 2^(bits - 1) - zero point) · scale, with a zero point of 0 where the layout has none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "ops/core/tensor/dtype.h"
#include "ops/simd/gemm/gemm.h"

namespace weft::simd {

enum class WeightFormat : uint8_t { kFloat32, kFloat16, kBFloat16, kInt8, kInt4, kInt2 };

/// The format that keeps elements of this dtype as narrow as they are, if there is one.
std::optional<WeightFormat> format_for(DType dtype);

/// Valid for the active target only.
struct WeightLayout {
  static constexpr int64_t kShortestBlock = 16;
  static constexpr int64_t kLongestBlock = 128;

  WeightFormat format = WeightFormat::kFloat32;
  int64_t rows = 0;
  int64_t block = 0;  ///< Of codes: the rows that share a scale. A power of two.
  bool has_zero_points = false;

  int bits() const;
  bool has_codes() const { return format >= WeightFormat::kInt8; }
  /// Whether kernels can take it. It may come from a file.
  bool is_sound() const;

  /// Of codes: what one column has in each block.
  int64_t block_words() const { return (has_zero_points ? 2 : 1) + block * bits() / 32; }
  /// What one column has before this row, or before the block that holds it.
  int64_t bytes_before(int64_t row) const;
  /// So column j, if it starts a panel, is j times this from the first.
  int64_t column_bytes() const;
  int64_t bytes(int64_t columns) const;

  bool operator==(const WeightLayout&) const = default;
};

/// Weights as a file holds them. Strides count elements, even those narrower than a byte.
struct WeightMatrix {
  DType dtype;
  const std::byte* data;
  int64_t first;  ///< The element at which the matrix starts.
  int64_t row_stride;
  int64_t column_stride;
  int64_t rows;
  int64_t columns;

  // Of codes. The matrices have a row for each block, and null zero points are 0.
  int64_t block_rows = 0;  ///< A multiple of kShortestBlock, or all the rows.
  MatrixView scales{};
  MatrixView zero_points{};

  WeightMatrix part(int64_t column, int64_t count) const;
  WeightLayout layout() const;
};

/// `layout` is the matrix's own, or that of a stack which holds it. Subnormal floats become zero.
void pack_weights(const WeightMatrix& matrix, const WeightLayout& layout, std::byte* panels);

/// How a GEMM with so many rows takes weights of a layout. It is chosen for the whole GEMM, so
/// splitting that at any row or panel does not change a bit of it.
///
/// Codes are multiplied as integers, with each block of a row of `a` scaled to int8. Unless that alone is
/// allowed, what it rounds away is kept in two more such digits, which makes 23 bits. Many rows instead widen
/// the weights to floats, a cache block at a time.
class WeightKernel {
 public:
  WeightKernel(const WeightLayout& layout, int64_t rows, bool int8_activations);

  const WeightLayout& layout() const { return layout_; }
  /// What each thread needs for multiply().
  int64_t workspace_floats() const;

  /// 0 if it reads `a` where it lies. If not, its rows must be encoded first.
  int64_t encoded_row_bytes() const;
  void encode(const float* a, int64_t a_stride, int64_t rows, std::byte* encoded) const;

  /// Has `panels` stand for the GEMM's `packed_b`, and `encoded` for its `a`.
  void multiply(const Gemm& problem, const std::byte* panels, const std::byte* encoded,
                float* workspace) const;

 private:
  bool widens() const { return layout_.format != WeightFormat::kFloat32 && digits_ == 0 && !in_registers_; }

  WeightLayout layout_;
  int digits_ = 0;
  bool in_registers_ = false;  // Of halves.
};

}  // namespace weft::simd
