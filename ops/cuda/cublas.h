#pragma once

#include "ops/blas/gemm_arguments.h"

namespace weft::cuda {

/// Queues a GEMM on the stream's cuBLAS handle. Beyond what BatchedGemm says, the factors may be of a
/// half type, with a y of that type or of float32; and y needs only contiguous rows.
void multiply(KernelContext& c, BatchedGemm problem);

}  // namespace weft::cuda
