// The order of the passes. Placement comes between the two halves.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// Folds, tidies and recognises larger public ops. The result suits any device.
void simplify(Graph& graph, const PassOptions& options);

/// Fuses GPU nodes into internal ops.
void specialize_for_gpu(Graph& graph, const PassOptions& options);

/// Makes every CPU node runnable and, if `optimize`, fuses CPU nodes into internal ops and packs their
/// weights.
void specialize_for_cpu(Graph& graph, const PassOptions& options, bool optimize);

/// Calls `change` on the graph and then on each subgraph, however deep.
void for_each_graph(Graph& graph, FunctionRef<void(Graph&)> change);

}  // namespace weft
