#include <unordered_set>

#include "graph/format/json_constants.h"
#include "graph/format/json_graph.h"
#include "graph/format/stored_graph.h"
#include "os/atomic_file.h"

namespace weft {
namespace {

// A distinct name for each value. Given names come first, so that no made-up one takes their place.
std::vector<std::string> unique_names(const Graph& graph) {
  std::vector<std::string> names(graph.values.size());
  std::unordered_set<std::string> taken;
  const auto offer = [&](size_t id, const std::string& name) {
    if (names[id].empty() && !name.empty() && taken.insert(json_string(name)).second) names[id] = name;
  };
  for (const GraphInput& input : graph.inputs) offer(input.value, input.name);
  for (size_t id = 0; id < names.size(); ++id) offer(id, graph.values[id].name);
  for (const GraphOutput& output : graph.outputs) offer(output.value, output.name);
  for (size_t id = 0; id < names.size(); ++id) {
    const Value& value = graph.values[id];
    std::string name = value.producer != kNoNode ? graph.nodes[value.producer].op->name : "constant";
    while (names[id].empty()) offer(id, name += str('_', id));
  }
  return names;
}

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, const std::string& path)
      : graph_(graph), path_(path), names_(unique_names(graph)) {}

  std::string text() const {
    std::vector<std::string> inputs;
    std::vector<std::string> state;
    std::vector<std::string> constants;
    std::vector<std::string> nodes;
    std::vector<std::string> outputs;
    for (const GraphInput& input : graph_.caller_inputs())
      inputs.push_back(input_entry(input, "default").row());
    for (size_t i = 0; i < graph_.state_count; ++i)
      state.push_back(
          input_entry(graph_.state()[i], "first").text("next", names_[graph_.next_state()[i].value]).row());
    for (size_t id = 0; id < graph_.values.size(); ++id) {
      if (graph_.values[id].constant.defined()) constants.push_back(constant_text(id));
    }
    for (const Node& node : graph_.nodes) nodes.push_back(node_text(node));
    for (const GraphOutput& output : graph_.caller_outputs()) outputs.push_back(output_text(output));

    JsonObject root;
    if (!graph_.metadata.empty()) root.add("metadata", metadata_text());
    if (!graph_.annotations.map_keys.empty()) root.add("mapKeys", map_keys_text());
    root.add("inputs", json_column(inputs));
    if (!state.empty()) root.add("state", json_column(state));
    if (!constants.empty()) root.add("constants", json_column(constants));
    return root.add("nodes", json_column(nodes)).add("outputs", json_row(outputs)).column();
  }

 private:
  std::string metadata_text() const {
    JsonObject metadata;
    std::unordered_set<std::string> keys;
    for (const auto& [key, value] : graph_.metadata) {
      if (keys.insert(json_string(key)).second) metadata.text(key, value);
    }
    return metadata.column();
  }

  std::string map_keys_text() const {
    JsonObject maps;
    for (const auto& [name, keys] : graph_.annotations.map_keys) {
      JsonObject entry;
      write_json_constant(entry, keys, name, path_);
      maps.add(name, entry.row());
    }
    return maps.column();
  }

  JsonObject input_entry(const GraphInput& input, std::string_view default_key) const {
    const ValueType& type = graph_.values[input.value].type;
    JsonObject entry;
    entry.text("name", names_[input.value]).text("dtype", dtype_name(type.dtype));
    if (type.ranked) entry.add("shape", json_shape(type.dims, input.dim_names));
    if (type.kind == ValueKind::kSequence) entry.flag("sequence", true);
    if (type.optional) entry.flag("optional", true);
    if (input.advised_shape) entry.add("advisedShape", str(*input.advised_shape));
    if (input.capacity > 0) entry.add("capacity", str(input.capacity));
    if (input.default_value.defined()) {
      JsonObject value;
      write_json_constant(value, input.default_value, input.name, path_);
      entry.add(default_key, value.row());
    }
    return entry;
  }

  std::string constant_text(size_t id) const {
    JsonObject entry;
    write_json_constant(entry.text("name", names_[id]), graph_.values[id].constant, names_[id], path_);
    return entry.row();
  }

  std::string node_text(const Node& node) const {
    check_storable(node);
    JsonObject entry;
    entry.text("op", node.op->name)
        .add("inputs", name_list(node.inputs))
        .add("outputs", name_list(node.outputs));
    JsonObject attributes;
    for (const auto& [name, value] : node.attrs) {
      if (value.fed()) {
        attributes.add(name, JsonObject().text("from", names_[value.fed_value()]).row());
      } else if (node.op->find_attr(name)->default_value != value) {
        attributes.add(name, json_attribute(value));
      }
    }
    if (!attributes.empty()) entry.add("attrs", attributes.row());
    if (node.name != names_[node.output()]) entry.text("name", node.name);
    if (!node.device.empty()) entry.text("device", node.device);
    std::vector<std::string> subgraphs;
    for (const auto& subgraph : node.subgraphs) subgraphs.push_back(GraphWriter(*subgraph, path_).text());
    if (!subgraphs.empty()) entry.add("subgraphs", json_column(subgraphs));
    return entry.row();
  }

  std::string output_text(const GraphOutput& output) const {
    const std::string& source = names_[output.value];
    return output.name == source ? json_string(source)
                                 : JsonObject().text("name", output.name).text("from", source).row();
  }

  std::string name_list(std::span<const ValueId> values) const {
    std::vector<std::string> names;
    for (const ValueId value : values)
      names.push_back(value == kNoValue ? "null" : json_string(names_[value]));
    return json_row(names);
  }

  const Graph& graph_;
  const std::string& path_;
  std::vector<std::string> names_;
};

}  // namespace

std::string json_shape(const Dims& dims, std::span<const std::string> names) {
  std::vector<std::string> sizes;
  for (const Dim dim : dims) {
    const std::string_view name = sizes.size() < names.size() ? names[sizes.size()] : std::string_view();
    // A name made of digits would be refused, as a size quoted by mistake.
    const std::string_view prefix =
        name.find_first_not_of("-0123456789") == std::string_view::npos ? "_" : "";
    sizes.push_back(dim.known() ? str(dim) : name.empty() ? "null" : json_string(str(prefix, name)));
  }
  return json_row(sizes);
}

void write_json_graph(const Graph& graph, const std::string& path) {
  write_file(path, GraphWriter(graph, path).text() + '\n');
}

}  // namespace weft
