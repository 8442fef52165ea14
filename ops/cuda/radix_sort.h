#pragma once

#include "ops/cuda/queue.h"

namespace weft::cuda {

/// Entries to be sorted, and as much memory again. Each sort leaves the pointers at its result.
struct SortBuffers {
  uint64_t* keys;
  uint32_t* positions;
  uint64_t* spare_keys;
  uint32_t* spare_positions;
};

/// In the kernel's scratch memory.
inline SortBuffers sort_buffers(KernelContext& c, int64_t count) {
  return {c.scratch<uint64_t>(count), c.scratch<uint32_t>(count), c.scratch<uint64_t>(count),
          c.scratch<uint32_t>(count)};
}

/// Queues a stable sort by the lowest `bits` of the keys.
void radix_sort(KernelContext& c, SortBuffers& buffers, int count, int bits);

}  // namespace weft::cuda
