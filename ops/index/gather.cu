#include <array>

#include "ops/core/strided_layout.h"
#include "ops/cuda/indices.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

std::string out_of_range(const Fault& fault) {
  return str("element ", fault.entry, " of 'indices' is ", fault.value, ", out of range for axis ",
             fault.axis,
             fault.size == 0 ? ", which is empty" : str("; expected ", -fault.size, " to ", fault.size - 1));
}

// The three ops differ only in how the walk over their output moves through x and through the indices.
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

template <class T>
struct Gather {
  WEFT_HOST_DEVICE void operator()(int64_t item) const {
    const PerOperand at = layout.locate(item);
    int64_t source = at[1];
    for (int axis = first_axis; axis < end_axis; ++axis) {
      const int64_t entry = at[2] + axis - first_axis;
      const int64_t index = indices[entry];
      if (index < -sizes[axis] || index >= sizes[axis]) {
        faults.report(entry, index, axis, sizes[axis]);
        y[at[0]] = {};
        return;
      }
      source += (index < 0 ? index + sizes[axis] : index) * strides[axis];
    }
    y[at[0]] = x[source];
  }

  StridedLayout layout;
  Shape sizes;
  Strides strides;
  int first_axis;
  int end_axis;
  const T* x;
  Indices indices;
  T* y;
  Faults faults;
};

template <class T>
void gather_as(KernelContext& c, const Walk& walk) {
  const Tensor& x = c.input();
  launch(queue_of(c), c.output().size(),
         Gather<T>{simplify_layout(walk.shape, std::array{dense_strides(walk.shape), walk.x, walk.indices}),
                   x.shape(), x.strides(), walk.first_axis, walk.first_axis + walk.axis_count, x.data<T>(),
                   Indices(c.input(1)), c.output().data<T>(), Faults(queue_of(c), out_of_range)});
}

BUILD_SINGLE_TEMPLATE(template void gather_as, (KernelContext&, const Walk&), WEFT_STORAGE_TYPES);

void gather_along(KernelContext& c, const Walk& walk) {
  BUILD_SINGLE_SELECTOR(storage_dtype(c.dtype()), gather_as, (c, walk), WEFT_STORAGE_TYPES);
}

void gather(KernelContext& c) {
  Walk walk{.first_axis = c.axis()};
  walk.follow_x(c.input(), 0, walk.first_axis);
  walk.add_axis(c.input(1).size(), 0, 1);
  walk.follow_x(c.input(), walk.first_axis + 1, c.input().rank());
  gather_along(c, walk);
}

void gather_elements(KernelContext& c) {
  Walk walk{c.input(1).shape(), c.input().strides(), c.input(1).strides(), c.axis()};
  walk.x[walk.first_axis] = 0;
  gather_along(c, walk);
}

void gather_slices(KernelContext& c) {
  const Tensor& indices = c.input(1);
  Walk walk{.first_axis = static_cast<int>(c.attrs().get_int("batchDims")),
            .axis_count = static_cast<int>(indices.dim(-1))};
  for (int axis = 0; axis + 1 < indices.rank(); ++axis)
    walk.add_axis(indices.dim(axis), axis < walk.first_axis ? c.input().stride(axis) : 0,
                  indices.stride(axis));
  walk.follow_x(c.input(), walk.first_axis + walk.axis_count, c.input().rank());
  gather_along(c, walk);
}

}  // namespace

WEFT_CUDA_KERNELS(gather) {
  table.add("gather", gather, kMovableTypes);
  table.add("gatherElements", gather_elements, kMovableTypes);
  table.add("gatherNd", gather_slices, kMovableTypes);
}

}  // namespace weft::cuda
