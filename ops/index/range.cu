#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/index/range.h"

namespace weft::cuda {
namespace {

template <class T>
void write_range(KernelContext& c) {
  const Progression<T> numbers(c.attrs());
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t i) { y[i] = numbers[i]; });
}

}  // namespace

WEFT_CUDA_KERNELS(range) {
  table.add("range", [](KernelContext& c) {
    BUILD_SINGLE_SELECTOR(c.output().dtype(), write_range, (c), WEFT_ORDERED_TYPES);
  });
}

}  // namespace weft::cuda
