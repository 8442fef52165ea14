#pragma once

#include "ops/core/tensor/tensor.h"

namespace weft {

/// A view of the part of a tensor from `first` on along one axis. Nothing is checked.
inline Tensor narrowed(const Tensor& tensor, int axis, int64_t first, int64_t length) {
  Shape shape = tensor.shape();
  shape[axis] = length;
  return tensor.view(shape, tensor.strides(), first * tensor.stride(axis));
}

}  // namespace weft
