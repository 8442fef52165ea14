// The iterator under every elementwise op and copy. Loops see only contiguous runs, so each is written once.
#pragma once

#include <span>

#include "ops/core/loops/element_loop.h"
#include "ops/core/loops/parallel.h"
#include "ops/core/tensor/tensor.h"

namespace weft {

/// Covers `output` with runs, on several threads if it is large. The inputs broadcast to its shape; absent
/// ones get null pointers. Operands may have any strides: those that do not suit the output's order pass
/// through small buffers, a tile at a time. An input may be the output itself. Never allocates.
void for_each_run(const Tensor& output, std::span<const Tensor> inputs, Workers& workers,
                  FunctionRef<void(const Run&)> loop);

/// As copy_elements in ops/core/copy.h, on several threads.
void copy_elements(const Tensor& from, const Tensor& to, Workers& workers);

}  // namespace weft
