#pragma once

#include "ops/cuda/queue.h"

namespace weft::cuda {

/// Queues the smallest and the largest of each column of an int32 or int64 matrix, as two dense vectors.
void find_column_ranges(KernelContext& c, const Tensor& matrix, const Tensor& lowest, const Tensor& highest);

}  // namespace weft::cuda
