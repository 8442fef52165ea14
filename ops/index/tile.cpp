#include "ops/core/loops/strided.h"
#include "ops/core/op.h"

namespace weft {
namespace {

Dims tiled(ShapeContext& c) {
  const std::vector<Dim> repeats = c.symbolic_ints("repeats");
  Dims dims = c.input(0).ranked ? c.shape() : Dims::filled(std::ssize(repeats), Dim::unknown());
  require(std::ssize(repeats) == dims.size(), "'repeats' has ", repeats.size(), " entries; expected ",
          dims.size(), ", one for each axis");
  for (int axis = 0; axis < dims.size(); ++axis) {
    const Dim count = repeats[axis];
    require(!count.known() || count.value() >= 0, "repeats[", axis, "] is ", count, "; expected 0 or more");
    dims[axis] = dims[axis] * count;
  }
  return dims;
}

// The input goes to the output's corner, which then doubles along each axis in turn, from the last.
void tile(KernelContext& c) {
  const Tensor& x = c.input();
  const Tensor& y = c.output();
  const Strides strides = dense_strides(y.shape());
  copy_elements(x, y.view(x.shape(), strides), c.workers());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    Shape shape = x.shape().slice(0, axis + 1);
    Strides steps = strides.slice(0, axis + 1);
    steps.back() = 1;
    const int64_t whole = y.dim(axis) * strides[axis];
    for (int64_t done = x.dim(axis) * strides[axis]; done < whole; done *= 2) {
      shape.back() = std::min(done, whole - done);
      copy_elements(y.view(shape, steps), y.view(shape, steps, done), c.workers());
    }
  }
}

}  // namespace

WEFT_DECLARE_OP(tile) {
  op.doc("Repeats its input `repeats[i]` times along each axis i.")
      .types(kT, kMovableTypes | kStringType)
      .input("x", kT)
      .output("y", kT)
      .required_attr("repeats", AttrType::kInts)
      .shape(tiled)
      .cpu(tile);
}

}  // namespace weft
