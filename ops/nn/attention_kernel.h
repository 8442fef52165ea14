#pragma once

#include "ops/core/kernel_context.h"

namespace weft {

constexpr int kAttentionMask = 3;  ///< Its place among the inputs.

/// Computes the attention of a node's float32 inputs q, k, v and mask into `y`, which has the shape
/// [..., heads, queries, value size] and any strides that keep its last axis contiguous.
void compute_attention(KernelContext& c, const Tensor& y);

}  // namespace weft
