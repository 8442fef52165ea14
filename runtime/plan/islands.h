// An island is a group of GPU nodes that pass values among themselves. Its inputs and results have to be
// copied.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace weft {

/// The nodes of the islands whose copies are likely to take longer than the GPU saves. Views must not be
/// placed yet.
std::vector<NodeId> nodes_not_worth_copying(const Graph& graph);

}  // namespace weft
