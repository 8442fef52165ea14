#pragma once

#include <initializer_list>

#include "ops/core/loops/element_loop.h"

namespace weft {

/// Calls `loop` on pieces of the run in which every operand has a step of 1, so that it needs no variants.
/// `element_bytes` starts with the output's.
void in_dense_runs(const Run& run, std::initializer_list<int64_t> element_bytes, ElementLoop::Function loop,
                   const void* parameters);

}  // namespace weft
