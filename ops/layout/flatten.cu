// The ops that only move or convert elements.
#include "ops/cuda/copy.h"
#include "ops/cuda/kernel_table.h"
#include "ops/elementwise/cast.h"

namespace weft::cuda {
namespace {

Tensor with_axes_reversed(const Tensor& x) {
  Shape order;
  for (int axis = x.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  return x.permuted(order);
}

void flatten(KernelContext& c) {
  const bool row_major = c.attrs().get_string("order") == "c";
  int64_t offset = 0;
  for (const Tensor& input : c.inputs()) {
    const Tensor x = row_major ? input : with_axes_reversed(input);
    copy(queue_of(c), x, c.output().view(x.shape(), dense_strides(x.shape()), offset));
    offset += x.size();
  }
}

void copy_unless_there(KernelContext& c, const Tensor& x, const Tensor& place) {
  if (x.bytes() != place.bytes()) copy(queue_of(c), x, place);
}

void concat(KernelContext& c) {
  const int axis = c.axis();
  int64_t start = 0;
  for (const Tensor& x : c.inputs()) {
    copy_unless_there(c, x, narrowed(c.output(), axis, start, x.dim(axis)));
    start += x.dim(axis);
  }
}

void cast(KernelContext& c) {
  if (c.dtype() == c.output().dtype()) return copy_unless_there(c, c.input(), c.output());
  fill_packed(c, c.output(),
              [&](const Tensor& y) { convert(queue_of(c), c.input(), y, narrowing_of(c.attrs())); });
}

void copy_bytes(KernelContext& c) {
  const Tensor& x = c.input();
  if (c.output().dtype() == DType::kBool) {
    convert(queue_of(c), Tensor(DType::kUInt8, x.shape(), x.strides(), x.bytes()), c.output());
  } else if (x.bytes() != c.output().bytes()) {
    copy(queue_of(c), x, Tensor(x.dtype(), x.shape(), c.output().bytes()));
  }
}

}  // namespace

WEFT_CUDA_KERNELS(flatten) {
  table.add("flatten", flatten, kMovableTypes);
  table.add("concat", concat, kMovableTypes);
  table.add("copy", [](KernelContext& c) { copy_unless_there(c, c.input(), c.output()); }, kEveryType);
  table.add("cast", cast, kEveryType);
  table.add("bitcast", copy_bytes, kEveryType);
  table.add("asReal", copy_bytes);
  table.add("asComplex", copy_bytes);
}

}  // namespace weft::cuda
