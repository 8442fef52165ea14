// The only file that includes CUB, which is slow to compile.
#include <cub/device/device_radix_sort.cuh>

#include "ops/cuda/radix_sort.h"

namespace weft::cuda {

void radix_sort(KernelContext& c, SortBuffers& buffers, int count, int bits) {
  cub::DoubleBuffer<uint64_t> keys(buffers.keys, buffers.spare_keys);
  cub::DoubleBuffer<uint32_t> positions(buffers.positions, buffers.spare_positions);
  size_t bytes = 0;
  const auto sort = [&](void* work) {
    WEFT_CUDA_CALL(cub::DeviceRadixSort::SortPairs, work, bytes, keys, positions, count, 0, bits,
                   stream_for_foreign_work(queue_of(c)));
  };
  sort(nullptr);  // Only asks for the size. Scratch memory is never null.
  sort(c.scratch<std::byte>(static_cast<int64_t>(bytes)));
  buffers = {keys.Current(), positions.Current(), keys.Alternate(), positions.Alternate()};
}

}  // namespace weft::cuda
