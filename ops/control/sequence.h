#pragma once

#include "ops/core/op.h"

namespace weft {

/// The dtype of the first input, which must be a sequence.
DType item_dtype(const ShapeContext& c);

}  // namespace weft
