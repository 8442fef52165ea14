#pragma once

#include "graph/graph.h"
#include "ops/core/loops/prefetch.h"

namespace weft {

/// For a sweep that has reached node `id`: asks for the nodes that come soon. A large graph outgrows the
/// caches and is scattered over the heap, so each node would otherwise wait for memory.
[[gnu::always_inline]] inline void look_ahead(const Graph& graph, size_t id) {
  constexpr size_t kDistance = 8;
  if (id + 2 * kDistance >= graph.nodes.size()) return;
  prefetch(&graph.nodes[id + 2 * kDistance], sizeof(Node));
  prefetch(graph.nodes[id + kDistance].inputs.data(), 1);
}

/// The same, and also for the values of the next nodes. A decoder is refitted at each token, when its weights
/// have just swept the graph out of the caches.
[[gnu::always_inline]] inline void look_ahead_at_values(const Graph& graph, size_t id) {
  constexpr size_t kDistance = 2;
  look_ahead(graph, id);
  if (id + 2 * kDistance >= graph.nodes.size()) return;
  prefetch(graph.nodes[id + 2 * kDistance].outputs.data(), 1);
  const Node& next = graph.nodes[id + kDistance];
  prefetch(&graph.values[next.output()].type, sizeof(ValueType));
  for (const ValueId input : next.inputs) {
    if (input != kNoValue) prefetch(&graph.values[input].constant, sizeof(Tensor));
  }
  for (const NamedAttribute& attribute : next.attrs) prefetch(&attribute, kLineBytes);
}

}  // namespace weft
