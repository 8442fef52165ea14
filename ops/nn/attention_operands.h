// One call of attention, as both of its CPU kernels see it.
#pragma once

#include <algorithm>

#include "ops/nn/attention_kernel.h"
#include "ops/nn/batch.h"

namespace weft {

/// Some consecutive queries of one head, and the keys that they are scored against.
struct QueryBlock {
  int64_t head;
  int64_t first_row;
  int64_t rows;
  int64_t first_key;
  int64_t keys;
};

struct AttentionOperands {
  AttentionOperands(const KernelContext& c, const AttentionSettings& given);

  int64_t visible_keys(int64_t query) const { return std::clamp<int64_t>(query + past + 1, 0, keys); }
  float* output_row(int64_t head, int64_t query) const {
    return y.data<float>() + batch_offset(y, 2, heads, head) + query * y.stride(-2);
  }
  /// Whether a query whose weights have this sum gets zeros.
  bool zeroes(float sum) const;

  /// Copies a block's queries to dense rows, times the part of the scale that goes before the GEMM.
  void copy_queries(const QueryBlock& block, float* target) const;
  /// A block's mask as floats in contiguous rows: where it lies if it is such, else written to `scores`.
  simd::MatrixView additive_mask(const QueryBlock& block, float* scores, int64_t stride) const;
  void hide_later_keys(const QueryBlock& block, float* scores, int64_t stride) const;

  const AttentionSettings& settings;
  const Tensor& q;
  const Tensor& k;
  const Tensor& v;
  const Tensor* mask;
  const Tensor& y;
  Shape heads;  ///< The batch axes, of which the heads are the last.
  int64_t queries;
  int64_t keys;
  int64_t key_size;
  int64_t value_size;
  int64_t past;
  /// The scale goes where it cannot make an overflow: a small one before the GEMM, a large one after it.
  float early_scale;
  float late_scale;
};

/// For many queries: a block of them at a time, on packed keys and values.
void attend_by_blocks(KernelContext& c, const AttentionOperands& operands);
/// For a few, as in decoding: a span of keys at a time, read where they lie by all the heads that share them.
void attend_by_spans(KernelContext& c, const AttentionOperands& operands);

}  // namespace weft
