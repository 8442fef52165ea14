// Which elements a reduction folds into which output, for both CPU and CUDA kernels.
#pragma once

#include "ops/core/attribute.h"
#include "ops/core/loops/strided_layout.h"
#include "ops/core/tensor/axis_split.h"
#include "ops/core/tensor/tensor.h"

namespace weft {

/// A flag for each axis that the attribute `axes` names; for every axis if that is absent.
PerAxis<bool> reduced_axes(const Attributes& attrs, int rank);

/// Operand 0 is the input and operand 1 the dense output. Step i of `kept` gives one output, from the
/// elements at `kept.locate(i)[0] + reduced.locate(j)[0]` for every j.
struct ReductionLayout {
  StridedLayout kept;
  StridedLayout reduced;
};

/// For an output that is not empty.
ReductionLayout reduction_layout(const Tensor& x, const PerAxis<bool>& reduced);

}  // namespace weft
