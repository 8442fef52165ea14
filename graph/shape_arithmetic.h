// What counts as shape arithmetic. Inference follows its elements, passes leave it unfused, placement keeps
// it on the CPU, and the planner evaluates it, so that it never runs as kernels.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace weft {

constexpr int64_t kMostShapeElements = 64;

/// Whether the value is certain to have no more elements than a list of sizes or axes would.
bool is_short(const ValueType& type);

/// By node: whether it reads a shape, or makes short results of constants and other shape arithmetic.
std::vector<bool> find_shape_arithmetic(const Graph& graph);

}  // namespace weft
