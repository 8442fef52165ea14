#include "graph/import/onnx/scope.h"

#include <algorithm>

#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/order.h"
#include "graph/import/onnx/plugin_node.h"
#include "graph/limit_checks.h"

namespace weft::onnx {
namespace {

// Carries a gap, already noted, from a subgraph up to its node.
struct GapWithin : std::exception {};

const LoweringTable::Entry* find_lowering(const NodeProto& node) {
  return LoweringTable::instance().find(qualified_name(node));
}

bool has_gap(const std::vector<ValueId>& values) {
  return std::find(values.begin(), values.end(), kBeyondGap) != values.end();
}

std::string describe(const NodeProto& node) {
  return str("node ", quote(label_of(node)), " (", printable(node.op_type), ')');
}

}  // namespace

Scope::Scope(Import& import, const GraphProto& graph, GraphBuilder& builder)
    : import_(import), graph_(graph), builder_(builder), opsets_(&import.opsets) {
  values_.reserve(graph.nodes.size() + graph.initializers.size());
  for (const Initializer& initializer : graph.initializers) initializers_[initializer.name] = &initializer;
}

Scope::Scope(const Scope& outer, const GraphProto& graph, GraphBuilder& builder)
    : Scope(outer.import_, graph, builder) {
  opsets_ = outer.opsets_;
  arguments_ = outer.arguments_;
  prefix_ = outer.prefix_;
  holder_ = outer.current_node_;
  depth_ = outer.depth_ + 1;
  check_nesting(depth_, import_.options.limits);
}

void Scope::bind_inputs(const std::vector<ValueId>& arguments) {
  bool fits = arguments.size() <= graph_.inputs.size();
  for (size_t i = arguments.size(); i < graph_.inputs.size(); ++i) {
    fits = fits && initializers_.contains(graph_.inputs[i].name);
  }
  require(fits, ErrorCode::kInvalidModel, "its subgraph has ", graph_.inputs.size(), " inputs; expected ",
          arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) bind(graph_.inputs[i].name, arguments[i]);
}

ValueId Scope::value(std::string_view name) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  const auto initializer = initializers_.find(name);
  if (initializer == initializers_.end()) fail_for_undefined(name);
  return values_[name] = read_initializer(*initializer->second);
}

ValueId Scope::read_initializer(const Initializer& initializer) {
  try {
    TensorReader& reader = import_.tensors;
    return builder_.constant(
        initializer.sparse ? reader.sparse(initializer.message) : reader.dense(initializer.message),
        initializer.name);
  } catch (Error& error) {
    const std::string what = str("initializer ", quote(initializer.name));
    if (error.code() == ErrorCode::kUnsupported) {
      import_.gaps.add(what, "", error.what());
      return kBeyondGap;
    }
    error.add_context(what);
    throw;
  }
}

void Scope::fail_for_undefined(std::string_view name) const {
  Names known;
  for (const ValueInfo& input : graph_.inputs) known.push_back(input.name);
  for (const Initializer& initializer : graph_.initializers) known.push_back(initializer.name);
  for (const NodeProto& node : graph_.nodes)
    known.insert(known.end(), node.outputs.begin(), node.outputs.end());
  fail(ErrorCode::kInvalidModel, "the graph has no value named ", quote(name), suggestion(name, known));
}

std::vector<ValueId> Scope::compute(const Names& wanted) {
  for (const NodeProto* node : needed_nodes(graph_, wanted)) {
    with_context([&] { return describe(*node); }, [&] { import_node(*node); });
  }
  std::vector<ValueId> values;
  values.reserve(wanted.size());
  for (const std::string_view name : wanted) values.push_back(value(name));
  return values;
}

std::vector<ValueId> Scope::compute_outputs() {
  std::vector<ValueId> outputs = compute(graph_.outputs);
  if (has_gap(outputs)) throw GapWithin();
  builder_.set_origin(holder_);
  return outputs;
}

void Scope::import_node(const NodeProto& node) {
  check_node_count(++import_.nodes_lowered, import_.options.limits);
  bool reachable = true;
  for_each_name_read(node,
                     [&](std::string_view name) { reachable = value(name) != kBeyondGap && reachable; });
  std::vector<ValueId> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string_view name : node.inputs) inputs.push_back(name.empty() ? kNoValue : value(name));

  std::vector<ValueId> outputs(node.outputs.size(), kBeyondGap);
  if (reachable && unsupported_modes(node).empty()) {
    outputs = lower_or_note_gap(node, inputs);
  } else {
    survey(node, inputs, depth_);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    require(i < outputs.size() && outputs[i] != kNoValue, ErrorCode::kInvalidModel, "it has no output ", i,
            ", but the file names one");
    define(node.outputs[i], outputs[i]);
  }
}

std::vector<ValueId> Scope::lower_or_note_gap(const NodeProto& node, const std::vector<ValueId>& inputs) {
  std::vector<ValueId> unreached(node.outputs.size(), kBeyondGap);
  try {
    return lower(node, inputs);
  } catch (const GapWithin&) {
    return unreached;
  } catch (const NotYetKnown&) {
    note_gap(node, inputs, "it needs a rank, size or value that is not known until the model runs");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    note_gap(node, inputs, error.what());
  }
  return unreached;
}

std::vector<ValueId> Scope::lower(const NodeProto& node, const std::vector<ValueId>& inputs) {
  current_node_ = str(prefix_, label_of(node));
  builder_.set_origin(current_node_);
  if (const FunctionProto* function = import_.functions.find(node)) return call(*function, node, inputs);
  const LoweringTable::Entry* entry = find_lowering(node);
  Lowering lowering(*this, node, inputs, entry != nullptr ? entry->native_op : "");
  if (entry == nullptr) {
    const OpDef* op = find_plugin_op(node);
    require(op != nullptr, ErrorCode::kUnsupported, refusal_reason(node.domain, node.op_type));
    lower_plugin_node(lowering, *op);
    return lowering.outputs();
  }
  require(opset() > 0 || !node.domain.empty(), ErrorCode::kInvalidModel,
          "the model states no opset for the default domain; the file may be truncated");
  if (entry->single != nullptr) {
    lowering.set_output(0, entry->single(lowering));
  } else {
    entry->multiple(lowering);
  }
  return lowering.outputs();
}

std::vector<ValueId> Scope::call(const FunctionProto& function, const NodeProto& node,
                                 const std::vector<ValueId>& inputs) {
  const std::vector<ValueInfo>& parameters = function.body.inputs;
  require(inputs.size() <= parameters.size(), ErrorCode::kInvalidModel, "the function takes ",
          parameters.size(), " inputs, got ", inputs.size());
  Arguments arguments;
  for (const AttributeProto& attribute : function.defaults) arguments[attribute.name] = &attribute;
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* given = find_attribute(node, attribute.name)) arguments[attribute.name] = given;
  }
  Scope body(*this, function.body, builder_);
  body.opsets_ = &function.opsets;
  body.arguments_ = &arguments;
  body.prefix_ = current_node_ + '/';
  for (size_t i = 0; i < parameters.size(); ++i) {
    body.bind(parameters[i].name, i < inputs.size() ? inputs[i] : kNoValue);
  }
  return body.compute_outputs();
}

void Scope::define(std::string_view name, ValueId value) {
  if (value != kBeyondGap) {
    // A node that changes nothing still gets a value of its own, so that both names can be fetched.
    const bool named = !builder_.graph().values[value].name.empty();
    const bool shared = named && builder_.constant_of(value) != nullptr;
    if (named && !shared) value = builder_.add("identity", {value});
    if (!shared) builder_.set_name(value, str(prefix_, name));
  }
  const bool is_new = values_.emplace(name, value).second && !initializers_.contains(name);
  if (!is_new)
    fail(ErrorCode::kInvalidModel, "its output ", quote(name), " is already an input or initializer");
}

const AttributeProto* Scope::find_attribute(const NodeProto& node, std::string_view name) const {
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.name != name) continue;
    if (attribute.reference.empty()) return &attribute;
    if (arguments_ == nullptr) return nullptr;
    const auto argument = arguments_->find(attribute.reference);
    return argument == arguments_->end() ? nullptr : argument->second;
  }
  return nullptr;
}

int64_t Scope::opset(std::string_view domain) const {
  for (const Opsets* opsets : {opsets_, &import_.opsets}) {
    for (const auto& [name, version] : *opsets) {
      if (name == domain) return version;
    }
  }
  return 0;
}

std::vector<std::string> Scope::unsupported_modes(const NodeProto& node) {
  const LoweringTable::Entry* entry = find_lowering(node);
  if (entry == nullptr || entry->unsupported_modes == nullptr || import_.functions.find(node) != nullptr)
    return {};
  return entry->unsupported_modes(Lowering(*this, node, {}, entry->native_op));
}

// Notes the gaps in a node that cannot be lowered, or that lies beyond one.
void Scope::survey(const NodeProto& node, const std::vector<ValueId>& inputs, int64_t depth) {
  if (depth > import_.options.limits.nesting) return;
  const auto survey_all = [&](const GraphProto& graph) {
    for (const NodeProto& inner : graph.nodes) survey(inner, {}, depth + 1);
  };
  if (const FunctionProto* function = import_.functions.find(node)) {
    if (import_.surveyed.insert(function).second) survey_all(function->body);
  } else if (find_lowering(node) == nullptr && find_plugin_op(node) == nullptr) {
    note_gap(node, inputs, refusal_reason(node.domain, node.op_type));
  }
  for (const std::string& mode : unsupported_modes(node)) note_gap(node, inputs, "", mode);
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) survey_all(*attribute.graph);
  }
}

void Scope::note_gap(const NodeProto& node, const std::vector<ValueId>& inputs, std::string_view reason,
                     std::string_view mode) {
  const auto typed = std::find_if(inputs.begin(), inputs.end(), [](ValueId input) { return input >= 0; });
  import_.gaps.add(str(printable(qualified_name(node)), " (opset ", opset(node.domain), ')',
                       mode.empty() ? "" : " with ", mode),
                   str(typed != inputs.end() ? str("on ", builder_.dtype(*typed), ' ') : "", "in node ",
                       quote(label_of(node))),
                   reason);
}

}  // namespace weft::onnx
