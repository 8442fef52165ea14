// Single-threaded float32 GEMMs. ops/blas/sgemm.h spreads them over threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/simd/activation.h"

namespace weft::simd {

/// The most rows that one register tile covers. Work is best split at multiples of it.
inline constexpr int64_t kTileRows = 6;

/// A matrix with any strides, counted in floats.
struct MatrixView {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  [[nodiscard]] MatrixView from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  [[nodiscard]] MatrixView transposed() const { return {data, column_stride, row_stride}; }
};

/// The columns in one panel of a packed matrix: 8 (SSSE3), 16 (AVX2, NEON) or 64 (AVX-512).
int64_t panel_width();

/// The floats that a packed k×n matrix takes.
int64_t packed_size(int64_t k, int64_t n);

/// Rearranges the k×n matrix `b` as [panel][k][panel_width()], filling the last panel with zeros. So column
/// j, if a multiple of the width, starts at `packed + j * k`. GEMMs run best on 64-byte aligned panels.
void pack_panels(MatrixView b, int64_t k, int64_t n, float* packed);

/// Turns a product p into activation(alpha·p + bias + beta·residual).
struct Epilogue {
  float alpha = 1;
  const float* bias = nullptr;      ///< One value per column, or null.
  const float* residual = nullptr;  ///< A matrix with contiguous rows, or null. It may be the output itself.
  int64_t residual_stride = 0;
  float beta = 1;
  Activation activation{};

  /// The same epilogue for the part of the output that starts at (row, column).
  [[nodiscard]] Epilogue from(int64_t row, int64_t column) const {
    Epilogue part = *this;
    if (bias != nullptr) part.bias += column;
    if (residual != nullptr) part.residual += row * residual_stride + column;
    return part;
  }

  /// The epilogue for one part of a sum over k that is accumulated in the output `c`.
  [[nodiscard]] Epilogue for_partial_sum(bool first, bool last, const float* c, int64_t c_stride) const {
    Epilogue part = first ? *this : Epilogue{.alpha = alpha, .residual = c, .residual_stride = c_stride};
    part.activation = last ? activation : Activation{};
    return part;
  }
};

struct WeightLayout;

/// Packed weights of a narrow format (ops/simd/gemm/weights.h), which a GEMM widens a cache block at a time.
struct NarrowPanels {
  const WeightLayout* layout = nullptr;
  const std::byte* data = nullptr;
  float* workspace = nullptr;  ///< Of widening_workspace_floats().
};

int64_t widening_workspace_floats();

/// c = epilogue(a·b), where a is m×k and c is m×n, both with contiguous rows, and b is packed.
struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  const float* a = nullptr;
  int64_t a_stride = 0;
  const float* packed_b = nullptr;
  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue{};

  /// The rows that b was packed with, if the GEMM uses only k of them.
  int64_t packed_rows = 0;

  /// If not null, the packed matrix to fetch during the last block, instead of what lies after this one.
  const void* next_b = nullptr;
  /// Whether b and what follows are in the L2 cache already, so that fetching would only cost time.
  bool b_is_cached = false;

  // A convolution reads its patches where they lie, through these two.
  /// If not null, row i starts at `a + row_offsets[i]`.
  const int64_t* row_offsets = nullptr;
  /// If not empty, each row is made of equally long runs that start at these offsets from the row's start.
  std::span<const int64_t> run_offsets{};

  /// If it has data, it stands for `packed_b`.
  NarrowPanels narrow_b{};
};

/// Computes a GEMM, blocked for the caches. The order of each sum depends on k and the runs alone, so
/// splitting the output between calls, at any row or any panel, does not change a bit of it.
void multiply(const Gemm& problem);

/// y = epilogue(x·b) for a vector x of k floats and a k×n matrix that is not packed and has a stride of 1
/// along either axis. Reads b once, in memory order. Splitting y at any panel does not change a bit of it.
void multiply_vector(const float* x, MatrixView b, int64_t k, int64_t n, float* y, const Epilogue& epilogue);

/// Copies `source` into a matrix whose rows are contiguous and `stride` floats apart. Transposes in
/// registers.
void copy_matrix(MatrixView source, int64_t rows, int64_t columns, float* target, int64_t stride);

}  // namespace weft::simd
