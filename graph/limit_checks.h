// The refusals that every reader shares.
#pragma once

#include <cstdint>

#include "graph/limits.h"

namespace weft {

/// `count` includes the nodes of subgraphs and of expanded functions.
void check_node_count(int64_t count, const Limits& limits);
/// Of subgraphs and function calls.
void check_nesting(int64_t depth, const Limits& limits);

}  // namespace weft
