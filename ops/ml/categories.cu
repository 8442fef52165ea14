#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/ml/key_order.h"

namespace weft::cuda {
namespace {

template <class T>
void find_keys(KernelContext& c) {
  const T* x = c.input().data<T>();
  const T* keys = c.input(1).data<T>();
  const int64_t count = c.input(1).size();
  auto* positions = c.output().data<int64_t>();
  launch(queue_of(c), c.input().size(), [=] WEFT_DEVICE(int64_t item) {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (key_precedes(keys[middle], x[item])) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    positions[item] = low == count || key_precedes(x[item], keys[low]) ? count : low;
  });
}

}  // namespace

WEFT_CUDA_KERNELS(categories) {
  table.add(
      "findKeys",
      [](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), find_keys, (c), WEFT_NUMERIC_KEY_TYPES); },
      WEFT_TYPE_SET(WEFT_NUMERIC_KEY_TYPES));
}

}  // namespace weft::cuda
