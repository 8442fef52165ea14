// OpenBLAS, loaded when first needed and used on the calling thread alone.
#pragma once

#include "ops/blas/gemm_arguments.h"

namespace weft {

/// Makes one call in float64, complex64 or complex128. Any number of threads may do so at once.
void call_openblas(const GemmArguments& gemm);

}  // namespace weft
