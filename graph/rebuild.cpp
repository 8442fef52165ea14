#include "graph/rebuild.h"

#include <unordered_map>

#include "graph/builder.h"
#include "graph/look_ahead.h"

namespace weft {
namespace {

std::vector<bool> needed_values(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  std::vector<bool> visited(graph.nodes.size());
  std::vector<ValueId> pending;
  const auto need = [&](ValueId value) {
    if (!needed[value]) pending.push_back(value);
    needed[value] = true;
  };
  for (const GraphOutput& output : graph.outputs) need(output.value);
  while (!pending.empty()) {
    const NodeId producer = graph.values[pending.back()].producer;
    pending.pop_back();
    if (producer == kNoNode || visited[producer]) continue;
    visited[producer] = true;
    for_each_operand(graph.nodes[producer], need);
  }
  return needed;
}

// The needed nodes in their own order, except that each is preceded by those that it reads.
std::vector<NodeId> running_order(const Graph& graph) {
  enum class Mark : uint8_t { kUnneeded, kWaiting, kOpen, kDone };
  std::vector<Mark> marks(graph.nodes.size(), Mark::kUnneeded);
  const std::vector<bool> needed = needed_values(graph);
  for (size_t value = 0; value < needed.size(); ++value) {
    if (needed[value] && graph.values[value].producer != kNoNode)
      marks[graph.values[value].producer] = Mark::kWaiting;
  }
  std::vector<NodeId> order;
  std::vector<NodeId> stack;
  for (auto id = static_cast<NodeId>(marks.size()); id-- > 0;) stack.push_back(id);
  while (!stack.empty()) {
    const NodeId id = stack.back();
    if (marks[id] != Mark::kWaiting) {
      if (marks[id] == Mark::kOpen) order.push_back(id);
      marks[id] = Mark::kDone;
      stack.pop_back();
      continue;
    }
    marks[id] = Mark::kOpen;
    for_each_operand(graph.nodes[id], [&](ValueId value) {
      const NodeId producer = graph.values[value].producer;
      if (producer == kNoNode || marks[producer] == Mark::kDone) return;
      if (marks[producer] == Mark::kOpen)
        fail(ErrorCode::kInternal, describe(graph.nodes[id]), " is in a cycle");
      stack.push_back(producer);
    });
  }
  return order;
}

}  // namespace

Graph rebuild(Graph graph) {
  Graph result;
  result.metadata = std::move(graph.metadata);
  result.annotations = std::move(graph.annotations);
  result.state_count = graph.state_count;
  result.prepared = graph.prepared;
  result.stays_mapped = graph.stays_mapped;
  GraphBuilder builder(result);
  std::vector<ValueId> renumbered(graph.values.size(), kNoValue);
  const auto renumber = [&](ValueId old) {
    if (old == kNoValue) return old;
    const Value& value = graph.values[old];
    if (renumbered[old] == kNoValue) renumbered[old] = builder.constant(value.constant, value.name);
    return renumbered[old];
  };

  for (const GraphInput& input : graph.inputs)
    renumbered[input.value] = builder.input(input, graph.values[input.value].type);
  for (const NodeId id : running_order(graph)) {
    look_ahead(graph, id);
    Node& node = graph.nodes[id];
    const std::vector<ValueId> old_outputs = std::move(node.outputs);
    for (ValueId& input : node.inputs) input = renumber(input);
    for (NamedAttribute& attribute : node.attrs) {
      if (attribute.value.fed()) attribute.value = Fed{renumber(attribute.value.fed_value())};
    }
    const Node& added = builder.add_node(std::move(node), static_cast<int>(old_outputs.size()));
    for (size_t i = 0; i < old_outputs.size(); ++i) {
      renumbered[old_outputs[i]] = added.outputs[i];
      builder.set_name(added.outputs[i], graph.values[old_outputs[i]].name);
    }
  }
  for (const GraphOutput& output : graph.outputs) builder.output(output.name, renumber(output.value));
  return result;
}

void select_outputs(Graph& graph, std::span<const std::string> names) {
  std::unordered_map<std::string_view, ValueId> by_name;
  std::vector<std::string_view> known;
  const auto offer = [&](std::string_view name, ValueId value) {
    if (!name.empty() && by_name.emplace(name, value).second) known.push_back(name);
  };
  for (const GraphOutput& output : graph.caller_outputs()) offer(output.name, output.value);
  const std::string declared = quote_all(known);
  for (size_t id = 0; id < graph.values.size(); ++id) offer(graph.values[id].name, static_cast<ValueId>(id));

  std::vector<GraphOutput> outputs;
  for (const std::string& name : names) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) {
      fail("the graph has no value named ", quote(name), suggestion(name, known), "; its outputs are ",
           declared);
    }
    if (found->second != kNoValue) outputs.push_back({name, found->second});
    found->second = kNoValue;  // A name given twice is one output.
  }
  outputs.insert(outputs.end(), graph.next_state().begin(), graph.next_state().end());
  graph.outputs = std::move(outputs);
  std::vector<bool> needed = needed_values(graph);
  for (const GraphInput& state : graph.state()) needed[state.value] = true;
  std::erase_if(graph.inputs, [&](const GraphInput& input) { return !needed[input.value]; });
  graph = rebuild(std::move(graph));
}

}  // namespace weft
