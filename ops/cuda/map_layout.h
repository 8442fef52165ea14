#pragma once

#include <span>

#include "ops/core/loops/strided_layout.h"
#include "ops/core/tensor/tensor.h"

namespace weft::cuda {

/// An elementwise walk, cut into groups of neighbours that one thread can load and store as vectors.
struct MapLayout {
  /// Operand 0 is the output, to which the others broadcast. Groups are `widest` long where strides and
  /// addresses allow that, and else single elements.
  MapLayout(std::span<const Tensor* const> operands, int widest);

  StridedLayout groups;
  std::byte* data[kMaxOperands] = {};
  PerOperand steps;  ///< Within a group: 1, or 0 for a broadcast.
  int64_t width = 1;
  int64_t size;  ///< In elements. The last group may be short.
};

}  // namespace weft::cuda
