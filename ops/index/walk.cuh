// Gathers and scatters differ only in how a walk over their entries moves through x and through the indices.
#pragma once

#include <array>

#include "ops/core/loops/strided_layout.h"
#include "ops/cuda/indices.cuh"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {

struct Walk {
  Shape shape;
  Strides x;
  Strides indices;
  int first_axis;      // A tuple of indices names a place on this axis of x,
  int axis_count = 1;  // and on so many from there on.

  void add_axis(int64_t size, int64_t x_stride, int64_t index_stride) {
    shape.push_back(size);
    x.push_back(x_stride);
    indices.push_back(index_stride);
  }
  void follow_x(const Tensor& tensor, int first, int last) {
    for (int axis = first; axis < last; ++axis) add_axis(tensor.dim(axis), tensor.stride(axis), 0);
  }
};

/// One step for each index of input 1.
inline Walk walk_elements(const KernelContext& c) {
  Walk walk{c.input(1).shape(), c.input().strides(), c.input(1).strides(), c.axis()};
  walk.x[walk.first_axis] = 0;
  return walk;
}

/// One step for each tuple of input 1, to the start of the slice that it names.
inline Walk walk_slices(const KernelContext& c, int batch_axes) {
  const Tensor& indices = c.input(1);
  Walk walk{.first_axis = batch_axes, .axis_count = static_cast<int>(indices.dim(-1))};
  for (int axis = 0; axis + 1 < indices.rank(); ++axis)
    walk.add_axis(indices.dim(axis), axis < batch_axes ? c.input().stride(axis) : 0, indices.stride(axis));
  return walk;
}

/// Follows a Walk on the device.
class Locator {
 public:
  static constexpr int64_t kNowhere = -1;

  Locator(KernelContext& c, const Walk& walk)
      : layout_(simplify_layout(walk.shape, std::array{dense_strides(walk.shape), walk.x, walk.indices})),
        sizes_(c.input().shape()),
        strides_(c.input().strides()),
        first_axis_(walk.first_axis),
        end_axis_(walk.first_axis + walk.axis_count),
        indices_(c.input(1)),
        faults_(c, out_of_range) {}

  /// The element of x at this step. An index that is out of range is reported, and leads nowhere.
  WEFT_HOST_DEVICE int64_t operator()(int64_t step) const {
    const PerOperand at = layout_.locate(step);
    int64_t element = at[1];
    for (int axis = first_axis_; axis < end_axis_; ++axis) {
      const int64_t entry = at[2] + axis - first_axis_;
      const int64_t index = indices_[entry];
      if (index < -sizes_[axis] || index >= sizes_[axis]) {
        faults_.report(entry, index, axis, sizes_[axis]);
        return kNowhere;
      }
      element += (index < 0 ? index + sizes_[axis] : index) * strides_[axis];
    }
    return element;
  }

 private:
  static std::string out_of_range(const Fault& fault) {
    return str(
        "element ", fault.entry, " of 'indices' is ", fault.value, ", out of range for axis ", fault.axis,
        fault.size == 0 ? ", which is empty" : str("; expected ", -fault.size, " to ", fault.size - 1));
  }

  StridedLayout layout_;
  Shape sizes_;
  Strides strides_;
  int first_axis_;
  int end_axis_;
  Indices indices_;
  Faults faults_;
};

}  // namespace weft::cuda
