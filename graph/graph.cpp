#include "graph/graph.h"

#include <algorithm>

namespace weft {
namespace {

constexpr size_t kMostInputsShown = 6;

// Symbols mean nothing outside their own graph.
ValueType without_symbols(ValueType type) {
  type.elements.reset();
  for (Dim& dim : type.dims) dim = dim.known() ? dim : Dim::unknown();
  return type;
}

}  // namespace

std::string describe(const Node& node) { return str("node ", quote(node.name), " (", node.op->name, ')'); }

std::string describe(const Graph& graph, const Node& node) {
  std::string inputs;
  for (size_t i = 0; i < std::min(node.inputs.size(), kMostInputsShown); ++i) {
    const ValueId input = node.inputs[i];
    inputs += str(i == 0 ? " of " : ", ", input == kNoValue ? "none" : str(graph.values[input].type));
  }
  if (node.inputs.size() > kMostInputsShown) inputs += ", ...";
  return str("node ", quote(node.name), " (", node.op->name, inputs, ')');
}

bool can_feed(const ValueType& next, const ValueType& state) {
  require(state.dtype != DType::kString, ErrorCode::kUnsupported,
          "state cannot hold strings, whose text may not outlast a run");
  const auto could_match = [](Dim a, Dim b) { return !differs(a, b); };
  return next.dtype == state.dtype && next.kind == state.kind &&
         (!next.ranked || !state.ranked || std::ranges::equal(next.dims, state.dims, could_match));
}

void declare_state(Graph& graph, size_t count) {
  require(count <= graph.inputs.size() && count <= graph.outputs.size(), "the graph declares ", count,
          " values as state; expected an input and an output for each");
  graph.state_count = count;
  for (size_t i = 0; i < count; ++i) {
    const ValueType& state = graph.values[graph.state()[i].value].type;
    const ValueType& next = graph.values[graph.next_state()[i].value].type;
    require(can_feed(next, state), "the next value of state ", quote(graph.state()[i].name), " is ", next,
            "; expected ", state);
  }
}

void declare_map(Graph& graph, std::string_view name, const Tensor& keys) {
  const bool are_keys = keys.dtype() == DType::kInt64 || keys.dtype() == DType::kString;
  if (!are_keys || keys.rank() != 1)
    fail("the keys of ", quote(name), " are ", keys, "; expected a vector of int64 or strings");
  graph.annotations.map_keys.insert_or_assign(std::string(name), keys);
}

Signature signature_of(const Graph& graph) {
  Signature signature;
  for (const GraphInput& input : graph.inputs)
    signature.inputs.push_back(without_symbols(graph.values[input.value].type));
  for (const GraphOutput& output : graph.outputs) {
    signature.outputs.push_back(without_symbols(graph.values[output.value].type));
  }
  return signature;
}

}  // namespace weft
