#include <algorithm>
#include <unordered_map>

#include "graph/builder.h"
#include "graph/format/json_constants.h"
#include "graph/format/json_graph.h"
#include "graph/format/stored_graph.h"
#include "graph/hoist_state.h"
#include "graph/inference.h"
#include "graph/limit_checks.h"
#include "graph/rebuild.h"
#include "ops/core/registry.h"

namespace weft {
namespace {

constexpr size_t kMostCycleSteps = 12;

// Runs `work`, naming the entry and its line if it fails.
template <class Work>
decltype(auto) within(const JsonValue& entry, std::string_view what, const Work& work) {
  const auto describe = [&] {
    const JsonValue* name = entry.is<JsonValue::Object>() ? entry.find("name") : nullptr;
    const bool named = name != nullptr && name->is<std::string>();
    return str("line ", entry.line, ": ", what, named ? str(' ', quote(name->as_string())) : "");
  };
  return with_context(describe, work);
}

// For work whose errors already name the entry.
template <class Work>
decltype(auto) on_line(const JsonValue& entry, const Work& work) {
  return with_context([&] { return str("line ", entry.line); }, work);
}

// Both null and "" leave out an input, and leave an output unnamed.
std::string_view name_or_none(const JsonValue& name) {
  return name.is_null() ? std::string_view() : name.as_string();
}

std::string text_at(const JsonValue& entry, std::string_view key) {
  const JsonValue* member = entry.find(key);
  return member != nullptr ? member->as_string() : "";
}

bool flag_at(const JsonValue& entry, std::string_view key) {
  const JsonValue* member = entry.find(key);
  return member != nullptr && member->as_bool();
}

std::span<const JsonValue> members_at(const JsonValue& entry, std::string_view key) {
  const JsonValue* member = entry.find(key);
  if (member == nullptr || (member->is<JsonValue::List>() && member->as_list().empty())) return {};
  return member->as_object();
}

Shape read_sizes(const JsonValue& list, std::vector<std::string>& names) {
  Shape sizes;
  for (const JsonValue& size : list.as_list()) {
    // Weft prints "?" for any size. As a name, it would make all such axes equal.
    const bool named = size.is<std::string>() && size.as_string() != "?";
    const std::string& name = names.emplace_back(named ? size.as_string() : "");
    if (!name.empty() && name.find_first_not_of("-0123456789") == std::string::npos) {
      size.fail_to_be("a size without quotes, or a name");
    }
    sizes.push_back(size.is<std::string>() || size.is_null() ? kFreeSize : size.as_int());
  }
  return sizes;
}

Attribute read_list(std::span<const JsonValue> items) {
  if (std::all_of(items.begin(), items.end(), [](const JsonValue& item) { return item.is<int64_t>(); })) {
    Ints ints;
    for (const JsonValue& item : items) ints.push_back(item.as_int());
    return ints;
  }
  Floats floats;
  for (const JsonValue& item : items) floats.push_back(item.as_float());
  return floats;
}

// The builder converts to the declared type. Only a string needs it here: it may stand for NaN or infinity.
Attribute read_attribute(const JsonValue& value, const AttrDef* declared) {
  if (value.is<bool>()) return value.as_bool();
  if (value.is<int64_t>()) return value.as_int();
  if (value.is<JsonValue::List>()) {
    return with_context([&] { return quote(value.key); }, [&] { return read_list(value.as_list()); });
  }
  const AttrType type = declared != nullptr ? declared->type : AttrType::kString;
  const bool real = type == AttrType::kFloat || type == AttrType::kFloats || type == AttrType::kNumber;
  if (value.is<std::string>() && !real) return value.as_string();
  return value.as_float();
}

// Callers find outputs by name. Those of a subgraph go by position, so they need no such check.
void check_output_names(const Graph& graph) {
  std::unordered_map<std::string_view, ValueId> values;
  for (const GraphOutput& output : graph.caller_outputs()) {
    if (values.try_emplace(output.name, output.value).first->second != output.value) {
      fail("two different outputs have the name ", quote(output.name));
    }
  }
}

// What all the graphs of one file share.
struct Source {
  const std::string& folder;
  const ReadOptions& options;
  int64_t node_count = 0;
};

class GraphReader {
 public:
  GraphReader(const JsonValue& root, Source& source) : root_(root), source_(source), builder_(graph_) {}

  Graph read(const std::vector<std::string>& fetch) {
    on_line(root_, [&] {
      root_.allow_keys({"inputs", "state", "constants", "nodes", "outputs", "metadata", "mapKeys"});
      for (const std::string_view key : {"inputs", "state", "constants", "outputs"}) root_.list_at(key);
      require(root_.find("outputs") != nullptr, "the graph has no 'outputs'");
      nodes_ = root_.list_at("nodes");
      for (const JsonValue& entry : members_at(root_, "metadata")) {
        if (!entry.is_null()) graph_.metadata.emplace_back(entry.key, entry.as_string());
      }
      for (const JsonValue& entry : members_at(root_, "mapKeys"))
        declare_map(graph_, entry.key, read_constant(entry));
    });
    check_node_count(source_.node_count += std::ssize(nodes_), source_.options.limits);
    marks_.resize(nodes_.size(), Mark::kWaiting);
    for (const JsonValue& input : root_.list_at("inputs")) add_input(input, /*is_state=*/false);
    const std::span<const JsonValue> state = root_.list_at("state");
    for (const JsonValue& entry : state) add_input(entry, /*is_state=*/true);
    for (const JsonValue& constant : root_.list_at("constants")) declare_constant(constant);
    for (size_t index = 0; index < nodes_.size(); ++index) declare_node(index);
    for (const JsonValue& output : root_.list_at("outputs")) declare_output(output);
    for (const JsonValue& entry : state) {
      within(entry, "state", [&] {
        outputs_.emplace_back(entry.at("name").as_string(), &lookup(entry.at("next").as_string()));
      });
    }

    build(state.empty() ? fetch : std::vector<std::string>());
    for (const auto& [name, definition] : outputs_) {
      if (definition->value != kNoValue) builder_.output(name, definition->value);
    }
    for (const GraphOutput& next : hoisted_) builder_.output(next.name, next.value);
    on_line(state.empty() ? root_ : state[0], [&] { declare_state(graph_, state.size() + hoisted_.size()); });
    return std::move(graph_);
  }

 private:
  static constexpr size_t kNotANode = SIZE_MAX;
  enum class Mark : uint8_t { kWaiting, kOpen, kDone };

  struct Definition {
    const JsonValue* entry = nullptr;
    size_t node = kNotANode;
    ValueId value = kNoValue;  // Until it is built.
  };

  // A node whose operands are being built.
  struct Visit {
    size_t node;
    std::vector<std::string_view> operands;
    size_t next = 0;
  };

  Definition& define(std::string_view name, const JsonValue& entry) {
    require(!name.empty(), "its name is empty");
    const auto [place, added] = definitions_.try_emplace(name, Definition{&entry});
    if (!added) fail("the value ", quote(name), " is already defined on line ", place->second.entry->line);
    return place->second;
  }

  Definition& lookup(std::string_view name) {
    const auto found = definitions_.find(name);
    if (found != definitions_.end()) return found->second;
    std::vector<std::string_view> names;
    names.reserve(definitions_.size());
    for (const auto& entry : definitions_) names.push_back(entry.first);
    std::sort(names.begin(), names.end());
    fail("no input, constant or node defines the value ", quote(name), suggestion(name, names));
  }

  void add_input(const JsonValue& entry, bool is_state) {
    GraphInput input;
    ValueType type;
    Definition& definition = within(entry, is_state ? "state" : "input", [&]() -> Definition& {
      if (is_state) {
        entry.allow_keys({"name", "dtype", "shape", "sequence", "first", "next", "capacity"});
      } else {
        entry.allow_keys({"name", "dtype", "shape", "sequence", "optional", "default", "advisedShape"});
      }
      input.name = entry.at("name").as_string();
      type = ValueType(parse_dtype(entry.at("dtype").as_string()));
      if (const JsonValue* shape = entry.find("shape")) {
        type = ValueType(type.dtype, dims_of_stored(read_sizes(*shape, input.dim_names)));
      }
      if (flag_at(entry, "sequence")) type.kind = ValueKind::kSequence;
      type.optional = flag_at(entry, "optional");
      if (const JsonValue* value = entry.find(is_state ? "first" : "default")) {
        input.default_value = read_constant(*value);
        require(conforms(input.default_value, type), "its ", is_state ? "first value" : "default", " is ",
                input.default_value, "; expected ", type);
      }
      if (const JsonValue* capacity = entry.find("capacity")) {
        input.capacity = capacity->as_int();
        if (input.capacity < 1) capacity->fail_to_be("a positive length");
      }
      std::vector<std::string> unused_names;
      if (const JsonValue* shape = entry.find("advisedShape")) {
        input.advised_shape = read_sizes(*shape, unused_names);
      }
      return define(entry.at("name").as_string(), entry);
    });
    definition.value = on_line(entry, [&] { return builder_.input(input, type); });
  }

  void declare_constant(const JsonValue& entry) {
    within(entry, "constant", [&] { define(entry.at("name").as_string(), entry); });
  }

  void declare_node(size_t index) {
    const JsonValue& entry = nodes_[index];
    within(entry, "node", [&] {
      entry.allow_keys({"op", "inputs", "outputs", "attrs", "name", "device", "subgraphs"});
      for (const JsonValue& output : entry.at("outputs").as_list()) {
        if (!name_or_none(output).empty()) define(output.as_string(), entry).node = index;
      }
    });
  }

  // A name, or {"name": "y", "from": "x"}.
  void declare_output(const JsonValue& entry) {
    within(entry, "output", [&] {
      const bool renamed = entry.is<JsonValue::Object>();
      if (renamed) entry.allow_keys({"name", "from"});
      const std::string& name = (renamed ? entry.at("name") : entry).as_string();
      const JsonValue* source = renamed ? entry.find("from") : nullptr;
      outputs_.emplace_back(name, &lookup(source != nullptr ? source->as_string() : name));
    });
  }

  // Everything, unless all the names to fetch are known: select_outputs then has the rest to suggest.
  void build(const std::vector<std::string>& fetch) {
    std::unordered_map<std::string_view, Definition*> outputs(outputs_.begin(), outputs_.end());
    const auto known = [&](const std::string& name) {
      return outputs.contains(name) || definitions_.contains(name);
    };
    if (!fetch.empty() && std::all_of(fetch.begin(), fetch.end(), known)) {
      for (const std::string& name : fetch) {
        Definition& wanted = outputs.contains(name) ? *outputs[name] : lookup(name);
        wanted.node == kNotANode ? add_constant(wanted) : add_with_operands(wanted.node);
      }
      return;
    }
    for (const JsonValue& entry : root_.list_at("constants")) {
      add_constant(lookup(entry.at("name").as_string()));
    }
    for (size_t index = 0; index < nodes_.size(); ++index) add_with_operands(index);
  }

  void add_constant(Definition& definition) {
    if (definition.value != kNoValue) return;
    const JsonValue& entry = *definition.entry;
    definition.value = within(entry, "constant", [&] {
      return builder_.constant(read_constant(entry), entry.at("name").as_string());
    });
  }

  Tensor read_constant(const JsonValue& entry) const {
    return read_json_constant(entry, source_.folder, source_.options);
  }

  // Depth first, on a stack of its own.
  void add_with_operands(size_t first) {
    std::vector<Visit> path;
    if (marks_[first] == Mark::kWaiting) path.push_back(open(first));
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.next == visit.operands.size()) {
        add_node(nodes_[visit.node]);
        marks_[visit.node] = Mark::kDone;
        path.pop_back();
        continue;
      }
      const std::string_view name = visit.operands[visit.next++];
      Definition& operand = within(nodes_[visit.node], "node", [&]() -> Definition& { return lookup(name); });
      if (operand.node == kNotANode) {
        add_constant(operand);
      } else if (marks_[operand.node] == Mark::kOpen) {
        fail_for_cycle(path, operand.node);
      } else if (marks_[operand.node] == Mark::kWaiting) {
        path.push_back(open(operand.node));
      }
    }
  }

  Visit open(size_t index) {
    marks_[index] = Mark::kOpen;
    Visit visit{index};
    within(nodes_[index], "node", [&] {
      for (const JsonValue& input : nodes_[index].list_at("inputs")) {
        if (!name_or_none(input).empty()) visit.operands.push_back(input.as_string());
      }
      for (const JsonValue& attribute : members_at(nodes_[index], "attrs")) {
        if (!attribute.is<JsonValue::Object>()) continue;
        attribute.allow_keys({"from"});
        visit.operands.push_back(attribute.at("from").as_string());
      }
    });
    return visit;
  }

  [[noreturn]] void fail_for_cycle(std::span<const Visit> path, size_t start) const {
    while (path.front().node != start) path = path.subspan(1);
    const auto awaited = [](const Visit& visit) { return quote(visit.operands[visit.next - 1]); };
    std::string steps = awaited(path.back());
    for (const Visit& visit : path.first(std::min(path.size(), kMostCycleSteps))) {
      const JsonValue* name = nodes_[visit.node].find("name");
      steps += str(name != nullptr ? str(" (node ", quote(name->as_string()), ')') : "", " needs ",
                   awaited(visit));
    }
    fail("line ", nodes_[start].line, ": the graph has a cycle: ", steps,
         path.size() > kMostCycleSteps ? str(" and so on, through ", path.size(), " nodes") : "");
  }

  void add_node(const JsonValue& entry) {
    const std::span<const JsonValue> names = entry.at("outputs").as_list();
    Node node = within(entry, "node", [&] { return read_node(entry); });
    if (node.name.empty() && !names.empty()) node.name = name_or_none(names[0]);
    const std::vector<ValueId> outputs = on_line(entry, [&] {
      return add_with_hoisted_state(builder_, std::move(node), static_cast<int>(names.size()), hoisted_);
    });
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (name_or_none(names[i]).empty()) continue;
      builder_.set_name(outputs[i], names[i].as_string());
      lookup(names[i].as_string()).value = outputs[i];
    }
  }

  Node read_node(const JsonValue& entry) {
    Node node;
    node.op = &get_public_op(entry.at("op").as_string());
    node.name = text_at(entry, "name");
    node.device = text_at(entry, "device");
    check_device_name(node.device);
    for (const JsonValue& input : entry.list_at("inputs")) {
      node.inputs.push_back(name_or_none(input).empty() ? kNoValue : lookup(input.as_string()).value);
    }
    const std::span<const JsonValue> attributes = members_at(entry, "attrs");
    check_attribute_count(*node.op, attributes.size());
    for (const JsonValue& attribute : attributes) {
      if (attribute.is<JsonValue::Object>()) {
        node.attrs.set(attribute.key, Fed{lookup(attribute.at("from").as_string()).value});
      } else if (!attribute.is_null()) {
        node.attrs.set(attribute.key, read_attribute(attribute, node.op->find_attr(attribute.key)));
      }
    }
    for (const JsonValue& subgraph : entry.list_at("subgraphs")) {
      node.subgraphs.push_back(std::make_shared<const Graph>(GraphReader(subgraph, source_).read({})));
    }
    return node;
  }

  const JsonValue& root_;
  Source& source_;
  Graph graph_;
  GraphBuilder builder_;
  std::span<const JsonValue> nodes_;
  std::vector<Mark> marks_;
  std::unordered_map<std::string_view, Definition> definitions_;
  std::vector<std::pair<std::string_view, Definition*>> outputs_;
  std::vector<GraphOutput> hoisted_;  // The next values of its subgraphs' state.
};

}  // namespace

Attributes parse_json_attributes(std::string_view json_object, const OpDef* op) {
  const JsonValue root = parse_json(json_object, Limits().nesting);
  Attributes attributes;
  for (const JsonValue& member : root.as_object()) {
    if (member.is_null()) continue;
    attributes.set(member.key, read_attribute(member, op != nullptr ? op->find_attr(member.key) : nullptr));
  }
  return attributes;
}

Graph read_json_graph(const Bytes& text, const std::string& folder, const ReadOptions& options) {
  // Parsed, a file past the limit might not fit in memory.
  if (text.size() > options.limits.nodes) {
    check_node_count(count_json_keys(text.text(), "op"), options.limits);
  }
  const JsonValue root = parse_json(text.text(), options.limits.nesting);
  Source source{folder, options};
  Graph graph = GraphReader(root, source).read(options.fetch);
  check_output_names(graph);
  if (!options.fetch.empty()) select_outputs(graph, options.fetch);
  return graph;
}

}  // namespace weft
