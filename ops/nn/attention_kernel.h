#pragma once

#include "ops/core/kernel_context.h"

namespace weft {

constexpr int kAttentionMask = 3;  ///< Its place among the inputs.

struct AttentionSettings {
  explicit AttentionSettings(const KernelContext& c);

  double scale;
  /// Query i sees the keys up to i + past.
  int64_t past;
  bool zero_nan_rows;
  bool zero_masked_rows;
};

/// Computes the attention of a node's float32 inputs q, k, v and mask. The output has the shape
/// [..., heads, queries, value size], and any strides that keep its last axis contiguous.
void compute_attention(KernelContext& c, const AttentionSettings& settings);

}  // namespace weft
