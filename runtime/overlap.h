// Whether tensors that a caller has bound lie in the same memory.
#pragma once

#include "ops/core/tensor/tensor.h"

namespace weft {

/// Whether the stretches from their lowest to their highest elements meet.
bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether an element of one lies on an element of the other. Usual layouts, such as the channels of one
/// sound or the columns of one matrix, are told apart without allocating.
bool overlap(const Tensor& a, const Tensor& b);

/// Whether two of its elements lie at one address.
bool overlaps_itself(const Tensor& tensor);

}  // namespace weft
