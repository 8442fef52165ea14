#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/indices.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

template <class T>
void one_hot(KernelContext& c) {
  const AxisSplit split(c.output().shape(), normalize_axis(c.attrs().get_int("axis"), c.output().rank()));
  const Indices indices(c.input(0));
  const T* values = c.input(1).data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t index = indices[split.line_of(item, split.length)];
    y[item] =
        values[(index < 0 ? index + split.length : index) == split.position_of(item, split.length) ? 1 : 0];
  });
}

}  // namespace

WEFT_CUDA_KERNELS(one_hot) {
  table.add(
      "oneHot",
      [](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype(1)), one_hot, (c), WEFT_STORAGE_TYPES);
      },
      kMovableTypes);
}

}  // namespace weft::cuda
