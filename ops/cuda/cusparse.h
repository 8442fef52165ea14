// cuSPARSE trusts its indices. Everything here takes dense int32 vectors that have been checked.
#pragma once

#include "ops/cuda/queue.h"

namespace weft::cuda {

/// From the row of each entry, in rising order, to CSR offsets.
void compress_rows(KernelContext& c, const Tensor& rows, const Tensor& offsets);
/// The inverse.
void expand_rows(KernelContext& c, const Tensor& offsets, const Tensor& rows);

/// y = the CSR matrix times x, which is a dense vector or matrix. Nothing is empty, and the columns of each
/// row ascend strictly.
void multiply_csr(KernelContext& c, const Tensor& offsets, const Tensor& columns, const Tensor& values,
                  const Tensor& x, const Tensor& y);

}  // namespace weft::cuda
