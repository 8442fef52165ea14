#include <algorithm>

#include "graph/builder.h"
#include "graph/passes/generic/passes.h"

namespace weft {
namespace {

// A dynamic node may hand back one of its inputs, but an `if` only what its branches do. For views, the
// planner decides.
bool has_own_memory(const Graph& graph, ValueId value) {
  const NodeId producer = graph.values[value].producer;
  if (producer == kNoNode) return false;
  const Node& node = graph.nodes[producer];
  if (node.op->name != "if") return !node.op->dynamic;
  const auto index = std::ranges::find(node.outputs, value) - node.outputs.begin();
  return std::ranges::all_of(node.subgraphs, [&](const auto& branch) {
    const ValueId result = branch->outputs[index].value;
    return std::ranges::count(branch->outputs, result, &GraphOutput::value) == 1 &&
           has_own_memory(*branch, result);
  });
}

}  // namespace

void separate_outputs(Graph& graph) {
  GraphBuilder builder(graph);
  std::vector<bool> taken(graph.values.size());
  for (GraphOutput& output : graph.outputs) {
    const Node* producer = builder.producer(output.value);
    const bool own = !taken[output.value] && has_own_memory(graph, output.value);
    taken[output.value] = true;
    if (own || !builder.type(output.value).plain()) continue;
    builder.set_origin(output.name, producer != nullptr ? producer->device : "");
    output.value = builder.add("copy", {output.value});
  }
}

}  // namespace weft
