// The order of the passes. Placement comes between the two halves.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// Folds, tidies and recognises larger public ops. The result suits any device.
void simplify(Graph& graph, const PassOptions& options);

/// Makes every node runnable on its device and, if `optimize`, chooses layouts, packs weights and fuses.
void specialize(Graph& graph, const PassOptions& options, bool optimize);

/// Calls `change` on the graph and then on each subgraph, however deep.
void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> change);

}  // namespace weft
