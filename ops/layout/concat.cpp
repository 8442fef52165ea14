#include "ops/core/loops/strided.h"
#include "ops/core/op.h"

namespace weft {
namespace {

Dims joined_shape(ShapeContext& c) {
  int first = 0;
  while (first + 1 < c.input_count() && !c.input(first).ranked) ++first;
  const int axis = c.axis("axis", first);
  Dims dims = c.shape(first);
  Dim length = 0;
  for (int i = 0; i < c.input_count(); ++i) {
    const Dims part = c.input(i).ranked ? c.shape(i) : Dims::filled(dims.size(), Dim::unknown());
    bool fits = part.size() == dims.size();
    for (int k = 0; fits && k < dims.size(); ++k) fits = k == axis || !differs(part[k], dims[k]);
    require(fits, "input ", i, " has the shape ", part, "; expected ", dims, " except along axis ", axis);
    for (int k = 0; k < dims.size(); ++k) {
      if (k != axis) dims[k] = unify(part[k], dims[k], "a size");
    }
    length = length + part[axis];
  }
  dims[axis] = length;
  return dims;
}

void concat(KernelContext& c) {
  const int axis = c.axis();
  const Tensor& y = c.output();
  int64_t start = 0;
  for (const Tensor& x : c.inputs()) {
    const Tensor place = y.view(x.shape(), y.strides(), start * y.stride(axis));
    // A part may have been written here, and so may state that grows.
    if (place.bytes() != x.bytes()) copy_elements(x, place, c.workers());
    start += x.dim(axis);
  }
}

}  // namespace

WEFT_DECLARE_OP(concat) {
  op.doc("Joins its inputs along `axis`. Their other sizes must agree.")
      .types(kT, kMovableTypes | kStringType)
      .variadic_input("x", kT)
      .output("y", kT)
      .attr("axis", 0)
      .shape(joined_shape)
      .along({"axis"})
      .joins()
      .grows({[](const Attributes& attrs) { return attrs.get_int("axis"); }})
      .cpu(concat);
}

}  // namespace weft
