// Passes that know no particular family of ops.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// Computes now what depends on no input, within the budget. It leaves weights as narrow as they are.
void fold_constants(Graph& graph, const PassOptions& options);
/// The same, and also widens the weights that no pass has packed.
void widen_unpacked_weights(Graph& graph, const PassOptions& options);

/// Replaces each `if` whose condition is a constant by the nodes of the branch that it takes, and folds
/// those.
void inline_known_branches(Graph& graph, const PassOptions& options);

/// Removes views and casts that change nothing, merges chains of them, replaces computed shapes by fixed
/// ones, and makes a view of a `gather` at one fixed index.
void simplify_views(Graph& graph, const PassOptions& options);

/// Computes once what several nodes compute alike.
void merge_duplicates(Graph& graph, const PassOptions& options);

/// Where one `concat` begins with all the parts of another, has it join that one instead. The planner can
/// then write each part once, into the last of such a chain.
void nest_concats(Graph& graph, const PassOptions& options);

/// On the CPU, half precision is computed in float32, and stays so from node to node. It is rounded where it
/// leaves the graph, joins a value that is still narrow, or is cast by the graph itself.
void widen_halves(Graph& graph, const PassOptions& options);

/// Gives each tensor output memory of its own, through a copy where it would alias an input, a constant or
/// another output. For the outermost graph only.
void separate_outputs(Graph& graph);

}  // namespace weft
