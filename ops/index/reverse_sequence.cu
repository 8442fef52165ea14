#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/indices.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

template <class T>
void reverse_sequence(KernelContext& c) {
  const AxisSplit time(c.input().shape(), c.axis("timeAxis"));
  const AxisSplit batch(c.input().shape(), 1 - c.axis("timeAxis"));
  const Indices lengths(c.input(1));
  const Faults faults(c, bad_length);
  const T* x = c.input().data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t sequence = batch.position_of(item, batch.length);
    const int64_t step = time.position_of(item, time.length);
    const int64_t length = lengths[sequence];
    if (length < 0 || length > time.length) return faults.report(sequence, length, 0, time.length);
    y[item] = x[step < length ? item + (length - 1 - 2 * step) * time.inner : item];
  });
}

}  // namespace

WEFT_CUDA_KERNELS(reverse_sequence) {
  table.add(
      "reverseSequence",
      [](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), reverse_sequence, (c), WEFT_STORAGE_TYPES);
      },
      kMovableTypes);
}

}  // namespace weft::cuda
