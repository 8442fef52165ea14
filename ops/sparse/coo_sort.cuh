#pragma once

#include <vector>

#include "ops/cuda/queue.h"

namespace weft::cuda {

/// The indices of one axis lie in [lowest, highest].
struct IndexRange {
  int64_t lowest;
  int64_t highest;
};

/// Queues a stable, lexicographic sort of dense COO entries, given a range for each axis.
void sort_coo(KernelContext& c, const std::vector<IndexRange>& ranges, const Tensor& indices,
              const Tensor& values, const Tensor& sorted_indices, const Tensor& sorted_values);

}  // namespace weft::cuda
