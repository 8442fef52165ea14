// Exact GEMMs of 8-bit matrices, on one thread. Sums wrap round at 32 bits and never saturate.
//
// Without VNNI, x86's quick byte product adds its terms in 16 bits. That is exact as long as the weights that
// meet in one such sum are small enough together, which nearly all trained weights are. So packing takes what
// is too much out of each step of a panel and puts it in extra steps, the spills. Weights that would spill
// too often have shorter such sums or, failing that, are packed whole, for a kernel that widens them first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/simd/integer/rescale.h"

namespace weft::simd {

/// The rows of the weights that one step covers. A row of `a` must be readable up to a multiple of it.
inline constexpr int64_t kIntegerStepRows = 8;

/// A matrix of int8 or uint8. With null data it is all zeros.
struct ByteMatrix {
  const uint8_t* data = nullptr;
  bool is_signed = false;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  /// An element, plus 128 if it is signed.
  [[nodiscard]] uint8_t as_unsigned(int64_t row, int64_t column) const {
    const unsigned bits = data == nullptr ? 0 : data[row * row_stride + column * column_stride];
    return bits ^ (is_signed ? 0x80U : 0);
  }
  [[nodiscard]] ByteMatrix from(int64_t row, int64_t column) const {
    return {data == nullptr ? data : data + row * row_stride + column * column_stride, is_signed, row_stride,
            column_stride};
  }
};

/// The layout of packed weights, for the active target: steps as [panel][step][2][column][4 rows], the
/// spills, and then the tables of int32.
struct IntegerPacking {
  static constexpr int64_t kWhole = -1;

  /// Fails if the sizes make no sense.
  IntegerPacking(int64_t row_count, int64_t column_count, int64_t spill_count = kWhole,
                 int64_t term_count = 4);

  int64_t rows;
  int64_t columns;
  int64_t spills;
  int64_t terms;  ///< Of one 16-bit sum, if there are spills: 2 or 4.
  int64_t panels;
  int64_t steps;  ///< Of one panel, without its spills.

  // Where each part starts, in bytes.
  int64_t spill_steps;
  int64_t column_sums;
  int64_t zero_points;
  int64_t first_spills;  ///< Of each panel, and one past the last.
  int64_t spill_places;  ///< The step that each spill comes from.
  int64_t bytes;
};

/// The columns of one panel: two vectors of int32.
int64_t integer_panel_width();

/// The quickest layout for these weights on this processor.
IntegerPacking choose_packing(const ByteMatrix& weights, int64_t rows, int64_t columns);

/// `zero_points` is one row. `packing` is whole, or what choose_packing gave for these weights.
void pack_integers(const ByteMatrix& weights, const ByteMatrix& zero_points, const IntegerPacking& packing,
                   std::byte* packed);

/// Whether the tables of packed weights, which may come from a file, point only inside them.
bool is_sound(const IntegerPacking& packing, const std::byte* packed);

/// A block of (a - a's zero points)·(weights - theirs). Every pointer is to the block's first element.
struct IntegerGemm {
  const uint8_t* a = nullptr;
  int64_t a_stride = 0;
  ByteMatrix a_zero_points{};  ///< One column. If it is signed, 128 has been added to `a`.
  int64_t rows = 0;
  int64_t first_column = 0;  ///< A multiple of kIntegerBlock.
  int64_t columns = 0;
  IntegerOutput output{};

  // The blocks that have these columns share the fetching of the next columns' weights.
  int64_t row_block = 0;
  int64_t row_blocks = 1;
};

void multiply_integers(const IntegerGemm& problem, const IntegerPacking& packing, const std::byte* packed);

/// The patches of a convolution. Each is the same equally long runs, from another start.
struct PatchRuns {
  /// How far beyond a run the image may be read and the patches written, unless it is a multiple of this.
  static constexpr int64_t kOvershoot = 64;

  const uint8_t* image;
  const int64_t* row_offsets;
  std::span<const int64_t> run_offsets;
  int64_t run_bytes;
};

/// Copies the runs of each patch end to end.
void gather_patches(const PatchRuns& runs, int64_t rows, uint8_t* patches, int64_t stride);

/// Whether the processor sums byte products in 32 bits (VNNI), so that whole weights are the quickest.
bool has_byte_dot_product();

}  // namespace weft::simd
