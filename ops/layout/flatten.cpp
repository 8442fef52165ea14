#include "ops/core/loops/strided.h"
#include "ops/core/op.h"

namespace weft {
namespace {

Dims total_length(ShapeContext& c) {
  Dim length = 0;
  for (int i = 0; i < c.input_count(); ++i)
    length = length + (c.input(i).ranked ? product(c.shape(i)) : Dim::unknown());
  return {length};
}

Strides column_major_strides(const Shape& shape) {
  Strides strides;
  int64_t stride = 1;
  for (const int64_t size : shape) {
    strides.push_back(stride);
    stride *= size;
  }
  return strides;
}

void flatten(KernelContext& c) {
  const bool row_major = c.attrs().get_string("order") == "c";
  int64_t offset = 0;
  for (const Tensor& x : c.inputs()) {
    const Strides strides = row_major ? dense_strides(x.shape()) : column_major_strides(x.shape());
    copy_elements(x, c.output().view(x.shape(), strides, offset), c.workers());
    offset += x.size();
  }
}

}  // namespace

WEFT_DECLARE_OP(flatten) {
  op.doc("Joins its inputs into one vector, reading each in row-major (`c`) or column-major (`f`) `order`.")
      .types(kT, kMovableTypes | kStringType)
      .variadic_input("x", kT)
      .output("flat", kT)
      .choice_attr("order", {"c", "f"})
      .shape(total_length)
      .strided()
      .cpu(flatten);
}

}  // namespace weft
