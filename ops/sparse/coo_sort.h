#pragma once

#include "ops/core/kernel_context.h"

namespace weft {

/// Sorts the rows of `indices`, [entries, rank] of int32 or int64, lexicographically and stably. The values,
/// [entries] of any whole-byte dtype, follow. All four tensors are dense.
void sort_coo(KernelContext& c, const Tensor& indices, const Tensor& values, const Tensor& sorted_indices,
              const Tensor& sorted_values);

}  // namespace weft
