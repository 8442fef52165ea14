// State that grows, such as a KV cache: an output that is its own last value with more joined on. It is laid
// out with room to spare along that axis, so that most runs write only what is new.
#pragma once

#include "graph/graph.h"

namespace weft {

struct GrowingValue {
  ValueId value;
  int64_t capacity;  ///< See GraphInput.
};

/// The op with which the CPU can make `output` in the memory of `input`, or null.
const OpDef* extending_op(const Graph& graph, ValueId output, ValueId input);

/// The axis along which the output is the input with more joined on, at either end and on any device; or -1.
int growth_axis(const Graph& graph, ValueId output, ValueId input);

/// `shape`, longer along `axis`: as long as `capacity`, if that is enough. Otherwise a length that keeps
/// growing outgrows it ever more seldom, so that moving to a larger one costs a constant for each element.
Shape with_room(DType dtype, Shape shape, int axis, int64_t capacity = 0);

}  // namespace weft
