#include "graph/use_lists.h"

#include "graph/look_ahead.h"

namespace weft {

UseLists::UseLists(const Graph& graph) : lists_(graph.values.size()) {
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    look_ahead(graph, id);
    add_operands(static_cast<NodeId>(id), graph.nodes[id]);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    add(graph.outputs[i].value, {kNoNode, static_cast<int>(i)});
}

void UseLists::add(ValueId value, Use use) {
  if (static_cast<size_t>(value) >= lists_.size()) lists_.resize(value + 1);
  List& list = lists_[value];
  const int added = static_cast<int>(links_.size());
  links_.push_back({use});
  (list.last == kEnd ? list.first : links_[list.last].next) = added;
  list.last = added;
  ++list.count;
  if (use.node == kNoNode) ++list.graph_outputs;
}

void UseLists::add_operands(NodeId id, const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue) add(node.inputs[i], {id, static_cast<int>(i)});
  }
  int slot = -1;
  for (const NamedAttribute& attribute : node.attrs) {
    if (attribute.value.fed()) add(attribute.value.fed_value(), {id, slot});
    --slot;
  }
}

}  // namespace weft
