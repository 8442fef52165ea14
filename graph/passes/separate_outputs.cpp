#include "graph/builder.h"
#include "graph/passes/generic.h"

namespace weft {

void separate_outputs(Graph& graph) {
  GraphBuilder builder(graph);
  std::vector<bool> taken(graph.values.size());
  for (GraphOutput& output : graph.outputs) {
    const Node* producer = builder.producer(output.value);
    // A dynamic node may hand back one of its inputs. For views, the planner decides.
    const bool own = producer != nullptr && !producer->op->dynamic && !taken[output.value];
    taken[output.value] = true;
    if (own || !builder.type(output.value).plain()) continue;
    builder.set_origin(output.name, producer != nullptr ? producer->device : "");
    output.value = builder.add("copy", {output.value});
  }
}

}  // namespace weft
