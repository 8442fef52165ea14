#include <cmath>

#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

template <class T>
void normalize_locally(KernelContext& c) {
  const AxisSplit split(c.input().shape(), 1);
  const int64_t size = c.attrs().get_int("size");
  const auto alpha = static_cast<T>(c.attrs().get_float("alpha") / static_cast<double>(size));
  const auto beta = static_cast<T>(c.attrs().get_float("beta"));
  const auto bias = static_cast<T>(c.attrs().get_float("bias"));
  const T* x = c.input().data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t channel = split.position_of(item, split.length);
    T squares = 0;
    for (int64_t near = -std::min(channel, (size - 1) / 2);
         near <= std::min(split.length - 1 - channel, size / 2); ++near)
      squares += x[item + near * split.inner] * x[item + near * split.inner];
    y[item] = x[item] * std::pow(bias + alpha * squares, -beta);
  });
}

}  // namespace

WEFT_CUDA_KERNELS(lrn) { table.add("lrn", WEFT_CUDA_REAL(normalize_locally)); }

}  // namespace weft::cuda
