#pragma once

#include <span>

#include "graph/graph.h"
#include "runtime/plan/plan.h"

namespace weft::cli {

/// Prints each step with its stream, kernel, node, results, and where those lie.
void print_plans(const Graph& graph, std::span<const Plan* const> plans);

}  // namespace weft::cli
