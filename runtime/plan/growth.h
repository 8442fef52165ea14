// State that is its own last value with more joined on: a KV cache, which grows, or a delay line, which also
// drops its oldest part and so slides. Both get spare capacity, so that most runs write only what is new.
#pragma once

#include "graph/graph.h"

namespace weft {

struct GrowingValue {
  ValueId value;
  int64_t capacity;  ///< See GraphInput.
};

struct SlidingValue {
  ValueId value;
  ValueId whole;  ///< The last value and what is joined on, of which `value` may be the end.
};

/// The op that can make `output` in the memory of `input`, or null.
const OpDef* extending_op(const Graph& graph, ValueId output, ValueId input);

/// What `output` is a view of, if the CPU extends `input` to that; or kNoValue.
ValueId sliding_whole(const Graph& graph, ValueId output, ValueId input);

/// The axis along which the output is the input with more joined on, at either end and on any device; or -1.
int growth_axis(const Graph& graph, ValueId output, ValueId input);

/// `shape`, longer along `axis`: as long as `capacity`, if that is enough. Otherwise a length that keeps
/// growing outgrows it ever more seldom, so that moving to a larger one costs a constant for each element.
Shape with_capacity(DType dtype, Shape shape, int axis, int64_t capacity = 0);

}  // namespace weft
