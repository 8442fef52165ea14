// GEMMs whose matrices are too small to fill a vector. The lanes run across the batch, or across the rows.
#pragma once

#include "ops/blas/gemm_arguments.h"

namespace weft {

/// Computes a GEMM of real numbers or of integers, with no alpha or beta, if it has many such matrices or
/// many rows times one. Returns whether it did.
bool multiply_small_matrices(KernelContext& c, const BatchedGemm& problem);

}  // namespace weft
