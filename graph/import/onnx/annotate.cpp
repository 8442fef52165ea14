#include "graph/import/onnx/annotate.h"

#include <algorithm>

#include "graph/import/onnx/file/types.h"
#include "ops/core/strings.h"

namespace weft::onnx {
namespace {

Tensor keys_in(const NodeProto& node) {
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.strings.empty()) return from_strings({std::ssize(attribute.strings)}, attribute.strings);
    if (!attribute.integers.empty()) return Tensor::vector(attribute.integers);
  }
  fail(ErrorCode::kInvalidModel, "node ", quote(label_of(node)), " (", node.op_type, ") has no keys");
}

bool is_ml(const NodeProto& node, std::string_view op_type) {
  return node.domain == "ai.onnx.ml" && node.op_type == op_type && !node.inputs.empty() &&
         !node.outputs.empty();
}

}  // namespace

Tensor map_keys_of(const GraphProto& graph, std::string_view name) {
  std::string_view source = name;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_ml(*node, "DictVectorizer") && node->inputs[0] == name) return keys_in(*node);
    if (node->inputs.empty() || node->outputs.empty() || node->outputs[0] != source) continue;
    if (is_ml(*node, "ZipMap")) return keys_in(*node);
    if (node->op_type == "Identity") source = node->inputs[0];
  }
  return {};
}

void annotate(Graph& graph, const ModelProto& model) {
  if (!model.producer.empty()) graph.metadata.emplace_back("producer", model.producer);
  for (const auto& [key, value] : model.metadata) graph.metadata.emplace_back(key, value);
  const std::string version = model.version ? str(*model.version) : "";
  const std::initializer_list<std::pair<const char*, std::string_view>> facts = {
      {"producer", model.producer},       {"domain", model.domain},
      {"description", model.description}, {"version", version},
      {"graph_name", model.graph.name},   {"graph_description", model.graph.description}};
  for (const auto& [key, value] : facts) {
    if (!value.empty()) graph.annotations.provenance.emplace(key, value);
  }

  for (const auto* ports : {&model.graph.inputs, &model.graph.stated_outputs}) {
    for (const ValueInfo& port : *ports) {
      if (auto stated = parse_stated_shape(port.type))
        graph.annotations.stated_shapes.emplace(port.name, std::move(*stated));
    }
  }
  const auto has_map = [](const NodeProto& node) {
    return is_ml(node, "ZipMap") || is_ml(node, "DictVectorizer");
  };
  if (std::ranges::none_of(model.graph.nodes, has_map)) return;
  const auto declare_if_map = [&](const std::string& name) {
    if (const Tensor keys = map_keys_of(model.graph, name); keys.defined()) declare_map(graph, name, keys);
  };
  for (const GraphInput& input : graph.inputs) declare_if_map(input.name);
  for (const GraphOutput& output : graph.outputs) declare_if_map(output.name);
}

}  // namespace weft::onnx
