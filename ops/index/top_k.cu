// Two stable sorts, of all elements by value and then by line, leave each line in order.
#include <bit>

#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/cuda/radix_sort.h"
#include "ops/index/order_keys.h"

namespace weft::cuda {
namespace {

template <class T>
void top_k(KernelContext& c) {
  const AxisSplit split(c.input().shape(), c.axis());
  const int count = as_int(c.input().size(), "CUB");
  const bool largest = c.attrs().get_bool("largest");
  const T* x = c.input().data<T>();
  SortBuffers buffers = sort_buffers(c, count);
  launch(queue_of(c), count, [=] WEFT_DEVICE(int64_t element) {
    buffers.keys[element] = largest ? ~order_key(x[element]) : order_key(x[element]);
    buffers.positions[element] = static_cast<uint32_t>(element);
  });
  radix_sort(c, buffers, count, 8 * sizeof(order_key(T{})));
  if (split.lines() > 1) {
    launch(queue_of(c), count, [=] WEFT_DEVICE(int64_t i) {
      buffers.keys[i] = split.line_of(buffers.positions[i], split.length);
    });
    radix_sort(c, buffers, count, static_cast<int>(std::bit_width(static_cast<uint64_t>(split.lines() - 1))));
  }
  const int64_t k = c.attrs().get_int("k");
  T* values = c.output(0).data<T>();
  auto* indices = c.output(1).data<int64_t>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t element =
        buffers.positions[split.line_of(item, k) * split.length + split.position_of(item, k)];
    values[item] = x[element];
    indices[item] = split.position_of(element, split.length);
  });
}

}  // namespace

WEFT_CUDA_KERNELS(top_k) {
  table.add("topK",
            [](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), top_k, (c), WEFT_ORDERED_TYPES); });
}

}  // namespace weft::cuda
