#include "graph/hoist_state.h"

#include <algorithm>

#include "base/checked.h"

namespace weft {
namespace {

/// So many of a loop's inputs, and of its body's, come before the carried values; so does one output of the
/// body.
constexpr int kLoopSteeringInputs = 2;

struct InnerState {
  GraphInput input;
  ValueType type;
  size_t owner;  ///< Among the subgraphs.
  ValueId next;
};

/// A subgraph that takes all the state as arguments, and returns what is not its own unchanged.
Graph with_state_passed(Graph graph, size_t index, std::span<const InnerState> state) {
  graph.inputs.resize(graph.caller_inputs().size());
  graph.outputs.resize(graph.outputs.size() - std::exchange(graph.state_count, 0));
  GraphBuilder builder(graph);
  for (const InnerState& inner : state) {
    const bool is_own = inner.owner == index;
    if (is_own) graph.inputs.push_back({inner.input.name, inner.input.value, inner.input.dim_names});
    const ValueId next = is_own ? inner.next : builder.input({.name = inner.input.name}, inner.type);
    builder.output(inner.input.name, next);
  }
  return graph;
}

template <class T>
void move_last_to(std::vector<T>& items, size_t count, size_t place) {
  require(place + count <= items.size(), "the body of a loop lacks its iteration or its condition");
  std::rotate(items.begin() + place, items.end() - count, items.end());
}

}  // namespace

std::vector<ValueId> add_with_hoisted_state(GraphBuilder& builder, Node node, int output_count,
                                            std::vector<GraphOutput>& next_state) {
  std::vector<InnerState> state;
  for (size_t index = 0; index < node.subgraphs.size(); ++index) {
    const Graph& graph = *node.subgraphs[index];
    const Signature signature = signature_of(graph);
    for (size_t i = 0; i < graph.state_count; ++i) {
      GraphInput input = graph.state()[i];
      input.name = str(node.name, '/', index, '/', input.name);
      state.push_back(
          {input, signature.inputs[graph.caller_inputs().size() + i], index, graph.next_state()[i].value});
    }
  }
  if (state.empty()) return builder.add_node(std::move(node), output_count).outputs;

  // A loop hands state from each iteration to the next, as the first of its carried values.
  const bool is_loop = node.op->name == "loop";
  if (is_loop) node.inputs.resize(std::max<size_t>(node.inputs.size(), kLoopSteeringInputs), kNoValue);
  for (const InnerState& inner : state) node.inputs.push_back(builder.input(inner.input, inner.type));
  for (size_t index = 0; index < node.subgraphs.size(); ++index) {
    Graph graph = with_state_passed(*node.subgraphs[index], index, state);
    if (is_loop) {
      move_last_to(graph.inputs, state.size(), kLoopSteeringInputs);
      move_last_to(graph.outputs, state.size(), 1);
    }
    node.subgraphs[index] = std::make_shared<const Graph>(std::move(graph));
  }
  if (is_loop) {
    move_last_to(node.inputs, state.size(), kLoopSteeringInputs);
    if (node.attrs.has("carried"))
      node.attrs.set("carried", checked_add(node.attrs.get_int("carried"), std::ssize(state)));
  }
  std::vector<ValueId> outputs =
      builder.add_node(std::move(node), output_count + static_cast<int>(state.size())).outputs;
  const auto first = outputs.begin() + (is_loop ? 0 : output_count);
  for (int64_t i = 0; i < std::ssize(state); ++i) next_state.push_back({state[i].input.name, first[i]});
  outputs.erase(first, first + std::ssize(state));
  return outputs;
}

}  // namespace weft
