#pragma once

#include "graph/graph.h"
#include "graph/limits.h"

namespace weft {

struct PassOptions {
  /// Threads for folding and packing. Never null.
  Workers* workers;
  Limits limits;
};

/// A pass rewrites one graph, keeping its meaning; the pipeline applies it to subgraphs too.
using Pass = void (*)(Graph& graph, const PassOptions& options);

}  // namespace weft
