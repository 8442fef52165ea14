#include "ops/cuda/radix_sort.h"

#include <algorithm>
#include <numeric>

#include "tests/cuda/emulator/emulator.h"

using namespace weft::emulator;

// In place of CUB.
void weft::cuda::radix_sort(KernelContext& c, SortBuffers& buffers, int count, int bits) {
  expect(bits > 0 && bits <= 64, "some of a key's bits");
  enqueue(stream_for_foreign_work(queue_of(c)), [=] {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    const auto key = [&](int entry) { return buffers.keys[entry] << static_cast<unsigned>(64 - bits); };
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return key(a) < key(b); });
    for (int i = 0; i < count; ++i) {
      buffers.spare_keys[i] = buffers.keys[order[i]];
      buffers.spare_positions[i] = buffers.positions[order[i]];
    }
  });
  buffers = {buffers.spare_keys, buffers.spare_positions, buffers.keys, buffers.positions};
}
