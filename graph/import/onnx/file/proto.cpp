// The numbers in each switch are those of onnx.proto.
#include "graph/import/onnx/file/proto.h"

#include <cstring>
#include <unordered_set>

#include "base/error.h"
#include "graph/import/onnx/file/wire.h"
#include "graph/limit_checks.h"

namespace weft::onnx {
namespace {

using Type = AttributeProto::Type;

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

ValueInfo parse_value_info(std::string_view message) {
  return {bytes_of_field(message, 1), bytes_of_field(message, 2)};
}

Initializer parse_initializer(std::string_view message, bool sparse) {
  return {bytes_of_field(sparse ? bytes_of_field(message, 1) : message, 8), message, sparse};
}

Opsets::value_type parse_opset(std::string_view message) {
  Opsets::value_type opset;
  for (Field field(message); field.next();) {
    if (field.number() == 1) opset.first = plain_domain(field.bytes());
    if (field.number() == 2) opset.second = field.integer();
  }
  return opset;
}

void append_reals(std::string_view packed, std::vector<double>& values) {
  for (float value = 0; !packed.empty(); packed.remove_prefix(sizeof value)) {
    std::memcpy(&value, packed.data(), sizeof value);
    values.push_back(value);
  }
}

// The oldest files do not state an attribute's type: the field that is filled in tells it.
Type type_held_in(uint64_t field) {
  return field >= 2 && field <= 9 ? static_cast<Type>(field - 1) : Type::kUndefined;
}

Names find_outer_names(const GraphProto& graph) {
  std::unordered_set<std::string_view> seen;
  for (const ValueInfo& input : graph.inputs) seen.insert(input.name);
  for (const Initializer& initializer : graph.initializers) seen.insert(initializer.name);
  for (const NodeProto& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  Names outer;
  const auto read = [&](std::string_view name) {
    if (seen.insert(name).second) outer.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) for_each_name_read(node, read);
  for (const std::string_view name : graph.outputs) read(name);
  return outer;
}

class Parser {
 public:
  explicit Parser(const Limits& limits) : limits_(limits) {}

  ModelProto model(std::string_view message) {
    ModelProto model;
    bool has_graph = false;
    for (Field field(message); field.next();) {
      has_graph = has_graph || field.number() == 7;
      switch (field.number()) {
        case 1: model.ir_version = field.integer(); break;
        case 2: model.producer = field.bytes(); break;
        case 4: model.domain = field.bytes(); break;
        case 5: model.version = field.integer(); break;
        case 6: model.description = field.bytes(); break;
        case 7: read_graph(field.bytes(), model.graph); break;
        case 8: model.opsets.push_back(parse_opset(field.bytes())); break;
        case 14: model.metadata.push_back(parse_entry(field.bytes())); break;
        case 25: model.functions.push_back(function(field.bytes())); break;
        default: break;
      }
    }
    require(has_graph, ErrorCode::kInvalidModel,
            "the file is truncated or not an ONNX model: it holds no graph");
    return model;
  }

 private:
  FunctionProto function(std::string_view message) {
    FunctionProto function;
    for (Field field(message); field.next();) {
      switch (field.number()) {
        case 1: function.name = field.bytes(); break;
        case 4: function.body.inputs.push_back({field.bytes(), {}}); break;
        case 5: function.body.outputs.push_back(field.bytes()); break;
        case 7: function.body.nodes.push_back(node(field.bytes())); break;
        case 9: function.opsets.push_back(parse_opset(field.bytes())); break;
        case 10: function.domain = plain_domain(field.bytes()); break;
        case 11: function.defaults.push_back(attribute(field.bytes())); break;
        case 13: function.overload = field.bytes(); break;
        default: break;
      }
    }
    return function;
  }

  // Skips field 13, value_info: it is often missing, sometimes wrong, and of no use to inference.
  void read_graph(std::string_view message, GraphProto& graph) {
    for (Field field(message); field.next();) {
      switch (field.number()) {
        case 1: graph.nodes.push_back(node(field.bytes())); break;
        case 2: graph.name = field.bytes(); break;
        case 10: graph.description = field.bytes(); break;
        case 5: graph.initializers.push_back(parse_initializer(field.bytes(), false)); break;
        case 11: graph.inputs.push_back(parse_value_info(field.bytes())); break;
        case 12:
          graph.outputs.push_back(graph.stated_outputs.emplace_back(parse_value_info(field.bytes())).name);
          break;
        case 15: graph.initializers.push_back(parse_initializer(field.bytes(), true)); break;
        default: break;
      }
    }
  }

  std::shared_ptr<const GraphProto> subgraph(std::string_view message) {
    check_nesting(++depth_, limits_);
    auto graph = std::make_shared<GraphProto>();
    read_graph(message, *graph);
    graph->outer_names = find_outer_names(*graph);
    --depth_;
    return graph;
  }

  NodeProto node(std::string_view message) {
    check_node_count(++nodes_, limits_);
    NodeProto node;
    for (Field field(message); field.next();) {
      switch (field.number()) {
        case 1: node.inputs.push_back(field.bytes()); break;
        case 2: node.outputs.push_back(field.bytes()); break;
        case 3: node.name = field.bytes(); break;
        case 4: node.op_type = field.bytes(); break;
        case 5: node.attributes.push_back(attribute(field.bytes())); break;
        case 7: node.domain = plain_domain(field.bytes()); break;
        case 8: node.overload = field.bytes(); break;
        default: break;
      }
    }
    return node;
  }

  AttributeProto attribute(std::string_view message) {
    AttributeProto attribute;
    for (Field field(message); field.next();) {
      if (attribute.type == Type::kUndefined) attribute.type = type_held_in(field.number());
      switch (field.number()) {
        case 1: attribute.name = field.bytes(); break;
        case 2: attribute.real = field.real(); break;
        case 3: attribute.integer = field.integer(); break;
        case 4:
        case 5:
        case 14:
        case 22: attribute.bytes = field.bytes(); break;
        case 6: attribute.graph = subgraph(field.bytes()); break;
        case 7: append_reals(field.fixed_width(4), attribute.reals); break;
        case 8: field.append_integers(attribute.integers); break;
        case 9: attribute.strings.push_back(field.bytes()); break;
        case 20: attribute.type = static_cast<Type>(field.integer()); break;
        case 21: attribute.reference = field.bytes(); break;
        default: break;
      }
    }
    require(!attribute.name.empty(), ErrorCode::kInvalidModel, "an attribute has no name");
    return attribute;
  }

  const Limits& limits_;
  int64_t nodes_ = 0;
  int64_t depth_ = 0;
};

}  // namespace

ModelProto parse_model(std::string_view message, const Limits& limits) {
  return Parser(limits).model(message);
}

std::pair<std::string_view, std::string_view> parse_entry(std::string_view message) {
  return {bytes_of_field(message, 1), bytes_of_field(message, 2)};
}

std::string_view label_of(const NodeProto& node) {
  if (!node.name.empty()) return node.name;
  for (const std::string_view output : node.outputs) {
    if (!output.empty()) return output;
  }
  return node.op_type;
}

}  // namespace weft::onnx
