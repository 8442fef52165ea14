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
