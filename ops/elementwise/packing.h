// Kernels see dtypes that are narrower than a byte through these two, as uint8 with one element in each byte.
#pragma once

#include "ops/core/kernel_context.h"

namespace weft {

/// The tensor itself if its elements take whole bytes, else an unpacked copy in scratch.
Tensor unpacked(const Tensor& tensor, KernelContext& c);

/// Has `fill` write `output`, directly or through an unpacked stand-in. Spare bits of the last byte are
/// zeroed.
void fill_packed(const Tensor& output, KernelContext& c, FunctionRef<void(const Tensor&)> fill);

}  // namespace weft
