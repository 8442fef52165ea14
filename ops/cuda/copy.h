// Moving elements on the device.
#pragma once

#include "ops/core/narrowed.h"
#include "ops/cuda/queue.h"

namespace weft::cuda {

/// Queues a copy between tensors of one element size and any strides. `from` broadcasts to `to`.
void copy(const Queue& queue, const Tensor& from, const Tensor& to);

inline void copy_on_gpu(KernelContext& c, const Tensor& from, const Tensor& to) {
  copy(queue_of(c), from, to);
}

/// The same between any two of kAllTypes, by the rules of `cast`.
void convert(const Queue& queue, const Tensor& from, const Tensor& to);

/// A dense copy in the kernel's scratch memory.
inline Tensor scratch_copy(KernelContext& c, const Tensor& tensor, DType dtype) {
  Tensor dense = c.scratch_tensor(dtype, tensor.shape());
  convert(queue_of(c), tensor, dense);
  return dense;
}

}  // namespace weft::cuda
