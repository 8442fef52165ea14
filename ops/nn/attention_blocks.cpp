// Attention a block of queries at a time, so that their scores never leave the cache.
#include <array>
#include <limits>

#include "ops/core/loops/dispatch.h"
#include "ops/nn/attention_operands.h"
#include "ops/simd/math/softmax.h"

namespace weft {
namespace {

constexpr int64_t kBlockRows = 8 * simd::kTileRows;
constexpr int64_t kFloatsPerLine = 16;

/// What one thread works in. Its keys and values stay packed for as long as its blocks share them.
struct BlockWorkspace {
  float* queries;
  float* scores;
  int64_t score_stride;
  float* packed_keys;
  float* packed_values;
  const float* keys_source = nullptr;
  const float* values_source = nullptr;
};

/// scores = scale·q·kᵀ + mask.
void score_block(const AttentionOperands& a, const QueryBlock& block, BlockWorkspace& space) {
  simd::MatrixView q = matrix_at(a.q, a.heads, block.head).from(block.first_row, 0);
  if (q.column_stride != 1 || a.early_scale != 1) {
    a.copy_queries(block, space.queries);
    q = {space.queries, a.key_size};
  }
  simd::Epilogue epilogue{.alpha = a.late_scale};
  if (a.mask != nullptr) {
    const simd::MatrixView mask = a.additive_mask(block, space.scores, space.score_stride);
    epilogue.residual = mask.data;
    epilogue.residual_stride = mask.row_stride;
  }
  const simd::MatrixView k = matrix_at(a.k, a.heads, block.head).transposed();
  if (space.keys_source != k.data) simd::pack_panels(k, a.key_size, a.keys, space.packed_keys);
  space.keys_source = k.data;
  // Whole vectors are faster, and the packed keys and the scores are padded for them. A mask may not.
  const int64_t columns = a.mask != nullptr ? block.keys : round_up(block.keys, simd::float_lanes());
  simd::multiply({block.rows, columns, a.key_size, q.data, q.row_stride, space.packed_keys, space.scores,
                  space.score_stride, epilogue});
  a.hide_later_keys(block, space.scores, space.score_stride);
}

/// y = weights·v.
void mix_block(const AttentionOperands& a, const QueryBlock& block, BlockWorkspace& space, float* y) {
  const simd::MatrixView v = matrix_at(a.v, a.heads, block.head);
  if (space.values_source != v.data) simd::pack_panels(v, a.keys, a.value_size, space.packed_values);
  space.values_source = v.data;
  simd::multiply({.m = block.rows,
                  .n = a.value_size,
                  .k = block.keys,
                  .a = space.scores,
                  .a_stride = space.score_stride,
                  .packed_b = space.packed_values,
                  .c = y,
                  .c_stride = a.y.stride(-2),
                  .packed_rows = a.keys});
}

void attend_block(const AttentionOperands& a, const QueryBlock& block, BlockWorkspace& space) {
  float* y = a.output_row(block.head, block.first_row);
  if (block.keys == 0) {
    const float filler = a.zeroes(0) ? 0 : std::numeric_limits<float>::quiet_NaN();
    for (int64_t row = 0; row < block.rows; ++row)
      std::fill_n(y + row * a.y.stride(-2), a.value_size, filler);
    return;
  }
  std::array<simd::RowSummary, kBlockRows> summaries;  // NOLINT(*-member-init): filled below
  score_block(a, block, space);
  simd::exponentiate_rows(space.scores, block.rows, block.keys, space.score_stride, summaries.data());
  for (int64_t row = 0; row < block.rows; ++row) {
    if (!a.zeroes(summaries[row].sum)) continue;
    std::fill_n(space.scores + row * space.score_stride, block.keys, 0.0F);
    summaries[row].sum = 1;
  }
  mix_block(a, block, space, y);
  simd::divide_rows(y, block.rows, a.value_size, a.y.stride(-2), summaries.data());
}

}  // namespace

void attend_by_blocks(KernelContext& c, const AttentionOperands& operands) {
  const AttentionOperands& a = operands;
  const int64_t rows =
      std::min(a.queries, round_up(ceil_div(a.queries, ceil_div(a.queries, kBlockRows)), simd::kTileRows));
  const int64_t blocks = ceil_div(a.queries, rows);
  const int64_t score_stride = round_up(a.keys, kFloatsPerLine);
  auto* workspaces = c.scratch<BlockWorkspace>(c.threads());
  for (int worker = 0; worker < c.threads(); ++worker) {
    workspaces[worker] = {c.scratch<float>(checked_mul(rows, a.key_size)),
                          c.scratch<float>(checked_mul(rows, score_stride)), score_stride,
                          c.scratch<float>(simd::packed_size(a.key_size, a.keys)),
                          c.scratch<float>(simd::packed_size(a.keys, a.value_size))};
  }
  c.parallel_for(element_count(a.heads) * blocks, [&](int64_t task, int worker) {
    const int64_t first_row = task % blocks * rows;
    const int64_t end = std::min(a.queries, first_row + rows);
    attend_block(a, {task / blocks, first_row, end - first_row, 0, a.visible_keys(end - 1)},
                 workspaces[worker]);
  });
}

}  // namespace weft
