// Moving elements on the device.
#pragma once

#include "ops/core/tensor/narrowed.h"
#include "ops/cuda/queue.h"
#include "ops/elementwise/narrow_types.h"

namespace weft::cuda {

/// Queues a copy between tensors of one element size and any strides. `from` broadcasts to `to`.
void copy(const Queue& queue, const Tensor& from, const Tensor& to);

inline void copy_on_gpu(KernelContext& c, const Tensor& from, const Tensor& to) {
  copy(queue_of(c), from, to);
}

/// The same between any two dtypes, by the rules of `cast`. A narrow `to` is one that fill_packed gave.
void convert(const Queue& queue, const Tensor& from, const Tensor& to, Narrowing narrowing = {});

/// Has `fill` write `output` or, if its dtype is narrower than a byte, a stand-in with a byte for each
/// element.
void fill_packed(KernelContext& c, const Tensor& output, FunctionRef<void(const Tensor&)> fill);

/// A dense copy in the kernel's scratch memory.
inline Tensor scratch_copy(KernelContext& c, const Tensor& tensor, DType dtype) {
  Tensor dense = c.scratch_tensor(dtype, tensor.shape());
  convert(queue_of(c), tensor, dense);
  return dense;
}

}  // namespace weft::cuda
