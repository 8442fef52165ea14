// State that a subgraph declares becomes state of the graph around it, which the node takes in and hands
// back. So the runtime has one kind of state, and a failed run leaves all of it whole.
#pragma once

#include <vector>

#include "graph/builder.h"

namespace weft {

/// Adds a node and returns its own `output_count` outputs. For each state of its subgraphs, this appends an
/// input to the builder's graph, and its next value to `next_state`.
std::vector<ValueId> add_with_hoisted_state(GraphBuilder& builder, Node node, int output_count,
                                            std::vector<GraphOutput>& next_state);

}  // namespace weft
