#include "graph/shape_arithmetic.h"

#include <algorithm>

namespace weft {

bool is_short(const ValueType& type) {
  return type.plain() && type.static_shape() && product(type.dims).value() <= kMostShapeElements;
}

std::vector<bool> find_shape_arithmetic(const Graph& graph) {
  std::vector<bool> found;
  found.reserve(graph.nodes.size());
  const auto has_short_results = [&](const Node& node) {
    return std::ranges::all_of(node.outputs,
                               [&](ValueId output) { return is_short(graph.values[output].type); });
  };
  for (const Node& node : graph.nodes) {
    bool derived = !node.op->stateful && !node.op->dynamic;
    for_each_operand(node, [&](ValueId operand) {
      const Value& value = graph.values[operand];
      derived = derived && (value.producer != kNoNode ? found[value.producer] : value.constant.defined());
    });
    found.push_back(node.op->reads_only_shape || (derived && has_short_results(node)));
  }
  return found;
}

}  // namespace weft
