#pragma once

#include "ops/blas/gemm_arguments.h"
#include "ops/simd/activation.h"

namespace weft {

/// Computes a GEMM on the context's threads: float32 on Weft's own kernels, the other types on OpenBLAS.
///
///   multiply_matrices(c, {.a = {c.input(0)}, .b = {c.input(1)}, .y = c.output()});
/// `activation` is for float32 alone.
void multiply_matrices(KernelContext& c, BatchedGemm problem, const simd::Activation& activation = {});

}  // namespace weft
