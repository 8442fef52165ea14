#pragma once

#include "ops/core/tensor/type_lists.h"

namespace weft {

/// What a pointwise program may hold on a GPU, where every value is a float.
constexpr TypeSet kGpuProgramTypes = kHalfTypes | TypeSet{DType::kFloat32, DType::kBool};

}  // namespace weft
