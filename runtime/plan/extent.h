#pragma once

#include "ops/core/tensor/tensor.h"

namespace weft {

/// The bytes [begin, end) between a tensor's lowest and highest elements.
struct Extent {
  int64_t begin;
  int64_t end;

  bool overlaps(Extent other) const { return begin < other.end && other.begin < end; }
};

/// If the element whose indices are all zero lies at `origin`.
inline Extent extent_of(const Tensor& tensor, int64_t origin) {
  if (tensor.dense()) return {origin, origin + tensor.byte_size()};
  const int64_t size = element_size(tensor.dtype());
  Extent extent{origin, origin + size};
  for (int axis = 0; axis < tensor.rank(); ++axis)
    (tensor.stride(axis) < 0 ? extent.begin : extent.end) +=
        (tensor.dim(axis) - 1) * tensor.stride(axis) * size;
  return extent;
}

}  // namespace weft
