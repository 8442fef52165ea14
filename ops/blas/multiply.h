#pragma once

#include "ops/blas/gemm_arguments.h"
#include "ops/simd/finish.h"

namespace weft {

/// Computes a product on the context's threads: float32 on Weft's own kernels, the other types on OpenBLAS.
///
///   multiply_matrices(c, {.a = {c.input(0)}, .b = {c.input(1)}, .y = c.output()});
/// `finish` is for float32 alone.
void multiply_matrices(KernelContext& c, MatrixProduct product, const simd::Finish& finish = {});

}  // namespace weft
