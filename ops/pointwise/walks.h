// Running a pointwise program on whole tensors.
#pragma once

#include <span>

#include "ops/pointwise/tape.h"

namespace weft {

/// The tensors of one pass over memory: one that leads, then the program's outputs, then its inputs. All
/// broadcast to the first. Those that the pass does not touch are stood in for by a scalar.
using WalkOperands = std::span<const Tensor* const>;

/// Calls `walk` once for each shape among the outputs, with the set of those that have it. They nearly always
/// have one. The first output comes last, because it may overwrite an input.
void for_each_walk(const PointwiseProgram& program, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs,
                   FunctionRef<void(WalkOperands, PointwiseProgram::OutputSet)> walk);

/// On the CPU. All may have any strides.
void run_program(const Tape& tape, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                 Workers& workers);

/// Whether tensors that are each as large as this one come from beyond the L2 cache.
bool outgrows_cache(const Tensor& tensor, int64_t tensors);

}  // namespace weft
