#pragma once

#include "graph/graph.h"
#include "ops/core/prefetch.h"

namespace weft {

/// For a sweep that has reached node `id`: asks for the nodes that come soon. A large graph outgrows the
/// caches and is scattered over the heap, so each node would otherwise wait for memory.
[[gnu::always_inline]] inline void look_ahead(const Graph& graph, size_t id) {
  constexpr size_t kDistance = 8;
  if (id + 2 * kDistance >= graph.nodes.size()) return;
  prefetch(&graph.nodes[id + 2 * kDistance], sizeof(Node));
  prefetch(graph.nodes[id + kDistance].inputs.data(), 1);
}

}  // namespace weft
