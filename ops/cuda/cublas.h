#pragma once

#include "ops/blas/gemm_arguments.h"

namespace weft::cuda {

/// Queues a product on the stream's cuBLAS handle. Beyond what MatrixProduct says, the factors may be of a
/// half type, with a y of that type or of float32; and y needs only contiguous rows.
void multiply(KernelContext& c, MatrixProduct product);

}  // namespace weft::cuda
