#pragma once

#include <vector>

#include "graph/graph.h"
#include "graph/import/samediff/schedule.h"

namespace weft::samediff {

/// The graph that computes `results`, with each group of the schedule as an `if` or a `loop`.
Graph build_graph(const FlatGraph& graph, const Schedule& schedule, const std::vector<int>& results,
                  const Limits& limits);

}  // namespace weft::samediff
