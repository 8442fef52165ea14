// Tensors seen as batches of rows or matrices.
#pragma once

#include "ops/core/tensor/tensor.h"
#include "ops/simd/gemm/gemm.h"

namespace weft {

/// Where item `index` of `batch` starts in `tensor`, whose last `item_rank` axes make one item. Its other
/// axes broadcast to `batch`, or divide it: then neighbours in the batch share an item, as grouped heads do.
inline int64_t batch_offset(const Tensor& tensor, int item_rank, const Shape& batch, int64_t index) {
  int64_t offset = 0;
  int own = tensor.rank() - item_rank - 1;
  for (int axis = batch.size() - 1; axis >= 0 && own >= 0 && index != 0; --axis, --own) {
    const int64_t position = index % batch[axis];
    index /= batch[axis];
    if (tensor.dim(own) == batch[axis]) {
      offset += position * tensor.stride(own);
    } else if (tensor.dim(own) != 1) {
      offset += position / (batch[axis] / tensor.dim(own)) * tensor.stride(own);
    }
  }
  return offset;
}

/// The step along one of the last axes (-1, -2), which is 0 if that axis is absent or broadcast.
inline int64_t broadcast_stride(const Tensor& tensor, int axis) {
  return tensor.rank() < -axis || tensor.dim(axis) == 1 ? 0 : tensor.stride(axis);
}

/// Matrix `index` of a batch of float32 matrices.
inline simd::MatrixView matrix_at(const Tensor& tensor, const Shape& batch, int64_t index) {
  return {tensor.data<float>() + batch_offset(tensor, 2, batch, index), broadcast_stride(tensor, -2),
          tensor.dim(-1) == 1 ? 1 : tensor.stride(-1)};
}

}  // namespace weft
