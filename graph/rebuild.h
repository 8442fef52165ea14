#pragma once

#include <span>
#include <string>

#include "graph/graph.h"

namespace weft {

/// The graph without what its outputs do not need, in running order, with every type inferred afresh. The
/// nodes of `graph` may be in any order. All inputs stay.
Graph rebuild(Graph graph);

/// Makes the outputs or values of these names the graph's outputs, and drops what they do not need, inputs
/// included. State stays. An unknown name fails with a suggestion.
void select_outputs(Graph& graph, std::span<const std::string> names);

}  // namespace weft
