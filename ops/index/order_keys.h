#pragma once

#include <cstdint>

#include "ops/core/tensor.h"

namespace weft {

/// Turns `count` elements of a bool, integer or float tensor, `step` apart from `first` on, into unsigned
/// numbers that compare as they do, so that one sort serves every dtype. -0 equals 0, and all NaNs are equal
/// and above infinity.
void order_keys(const Tensor& x, int64_t first, int64_t step, int64_t count, uint64_t* keys);

}  // namespace weft
