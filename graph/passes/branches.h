#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// Replaces each `if` whose condition is a constant by the nodes of the branch that it takes, and folds
/// those.
void inline_known_branches(Graph& graph, const PassOptions& options);

}  // namespace weft
