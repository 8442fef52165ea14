#include "ops/reduce/reduction_layout.h"

#include <array>

namespace weft {

PerAxis<bool> reduced_axes(const Attributes& attrs, int rank) {
  return attrs.has("axes") ? axis_flags(attrs.get_ints("axes"), rank) : PerAxis<bool>::filled(rank, true);
}

ReductionLayout reduction_layout(const Tensor& x, const PerAxis<bool>& reduced) {
  Shape kept_shape = x.shape();
  Shape reduced_shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) (reduced[axis] ? kept_shape : reduced_shape)[axis] = 1;
  return {simplify_layout(kept_shape, std::array{x.strides(), dense_strides(kept_shape)}),
          simplify_layout(reduced_shape, {&x.strides(), 1})};
}

}  // namespace weft
