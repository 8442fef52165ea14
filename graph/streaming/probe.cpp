#include "graph/streaming/probe.h"

#include <algorithm>

#include "graph/inference.h"
#include "ops/core/evaluate.h"

namespace weft::streaming {

Probe::Probe(const Graph& whole, const std::vector<Shape>& input_shapes)
    : values_(whole.values.size(), kNoValue) {
  for (size_t i = 0; i < whole.inputs.size(); ++i) {
    const GraphInput& input = whole.inputs[i];
    ValueType type = whole.values[input.value].type;
    if (type.plain()) type = ValueType(type.dtype, to_dims(input_shapes[i]));
    values_[input.value] = builder_.input(input.name, type);
  }
  for (size_t id = 0; id < whole.values.size(); ++id) {
    if (whole.values[id].constant.defined()) values_[id] = builder_.constant(whole.values[id].constant);
  }
  for (const Node& original : whole.nodes) {
    Node copy = original;
    for (ValueId& input : copy.inputs) input = input != kNoValue ? values_[input] : kNoValue;
    for (NamedAttribute& attribute : copy.attrs) {
      if (attribute.value.fed()) attribute.value = Fed{values_[attribute.value.fed_value()]};
    }
    const Node& node = builder_.add_node(std::move(copy), static_cast<int>(original.outputs.size()));
    const std::vector<Tensor> known =
        with_context([&] { return describe(node); }, [&] { return known_outputs(node); });
    for (size_t i = 0; i < node.outputs.size(); ++i)
      values_[original.outputs[i]] = known.empty() ? node.outputs[i] : builder_.constant(known[i]);
  }
}

std::vector<Tensor> Probe::known_outputs(const Node& node) const {
  constexpr int64_t kMostElements = 1 << 16;
  const Tensor inferred = known_elements(builder_.type(node.output()));
  if (inferred.defined() && node.outputs.size() == 1) return {inferred};
  const auto is_small = [&](ValueId value) {
    const ValueType& type = builder_.type(value);
    return type.plain() && type.static_shape() && element_count(to_shape(type.dims)) <= kMostElements;
  };
  bool computable =
      !node.op->stateful && node.subgraphs.empty() && std::ranges::all_of(node.outputs, is_small);
  for_each_operand(node,
                   [&](ValueId value) { computable = computable && builder_.constant_of(value) != nullptr; });
  if (!computable) return {};
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs)
    inputs.push_back(input != kNoValue ? *builder_.constant_of(input) : Tensor());
  return evaluate_all(node.op->name, inputs, node.attrs, static_cast<int>(node.outputs.size()));
}

AxisFlow Probe::follow_axis(NodeId node, int input, int axis) const {
  return weft::follow_axis(graph_, graph_.nodes[node], input, axis);
}

}  // namespace weft::streaming
