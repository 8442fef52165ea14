#include "graph/builder.h"

#include "graph/inference.h"
#include "ops/core/copy.h"
#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/core/validate.h"

namespace weft {

ValueId GraphBuilder::add_value(ValueType type, std::string_view name, NodeId producer) {
  const auto id = static_cast<ValueId>(graph_.values.size());
  // An unknown size is at least equal to itself, wherever it flows from here.
  for (int axis = 0; axis < type.dims.size(); ++axis) {
    Dim& dim = type.dims[axis];
    if (!dim.known() && !dim.symbolic()) dim = Dim::numbered(id, axis);
  }
  if (type.static_shape()) byte_size(type.dtype, element_count(to_shape(type.dims)));  // Refuses an overflow.
  graph_.values.push_back({std::string(name), std::move(type), {}, producer});
  return id;
}

ValueId GraphBuilder::input(GraphInput input, const ValueType& type) {
  ValueType declared = type;
  declared.elements.reset();
  input.dim_names.resize(input.dim_names.empty() ? 0 : declared.dims.size());
  for (int axis = 0; axis < declared.dims.size(); ++axis) {
    if (declared.dims[axis].known()) continue;
    const bool named = !input.dim_names.empty() && !input.dim_names[axis].empty();
    const uint64_t instance = input.advised_shape ? graph_.inputs.size() * kMaxRank + axis + 1 : 0;
    declared.dims[axis] = named ? Dim::named(input.dim_names[axis], instance) : Dim::unknown();
  }
  input.value = with_context([&] { return str("input ", quote(input.name)); },
                             [&] {
                               require(type.dtype != DType::kUndefined, "it has no dtype");
                               return add_value(declared, input.name, kNoNode);
                             });
  return graph_.inputs.emplace_back(std::move(input)).value;
}

ValueId GraphBuilder::input(std::string_view name, const ValueType& type) {
  GraphInput plain;
  plain.name = name;
  return input(std::move(plain), type);
}

void GraphBuilder::output(std::string_view name, ValueId value) {
  require(value != kNoValue, "output ", quote(name), " has no value");
  graph_.outputs.push_back({std::string(name), value});
}

ValueId GraphBuilder::constant(const Tensor& tensor, std::string_view name) {
  require(tensor.defined(), "the constant ", quote(name), " has no value");
  const ValueId id = add_value(constant_type(tensor), name, kNoNode);
  graph_.values[id].constant = densified(tensor);
  return id;
}

ValueId GraphBuilder::scalar(DType dtype, double value) { return constant(from_floats(dtype, {}, {value})); }

ValueId GraphBuilder::ints(const Ints& values) { return constant(Tensor::vector(values)); }

ValueId GraphBuilder::add(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs) {
  return add_multi(op, inputs, attrs, get_op(op).required_output_count())[0];
}

std::vector<ValueId> GraphBuilder::add_multi(std::string_view op, const std::vector<ValueId>& inputs,
                                             const Attributes& attrs, int output_count, Subgraphs subgraphs) {
  Node node;
  node.op = &get_op(op);
  node.name = origin_name_;
  node.device = origin_device_;
  node.inputs = inputs;
  node.attrs = attrs;
  node.subgraphs = std::move(subgraphs);
  return add_node(std::move(node), output_count).outputs;
}

void GraphBuilder::settle_fed_attributes(Node& node) const {
  for (NamedAttribute& attribute : node.attrs) {
    if (!attribute.value.fed()) continue;
    const Value& source = graph_.values[attribute.value.fed_value()];
    const Tensor known = source.constant.defined() ? source.constant : known_elements(source.type);
    if (known.defined()) attribute.value = fed_attribute(*node.op, attribute.name, known);
  }
}

const Node& GraphBuilder::add_node(Node node, int output_count) {
  const auto id = static_cast<NodeId>(graph_.nodes.size());
  if (node.name.empty()) node.name = str(node.op->name, '_', id);
  while (!node.inputs.empty() && node.inputs.back() == kNoValue) node.inputs.pop_back();
  const auto check_exists = [&](ValueId value) {
    const bool exists = value >= 0 && static_cast<size_t>(value) < graph_.values.size();
    if (!exists) fail(describe(node), " reads value ", value, ", which does not exist");
  };
  for_each_operand(node, check_exists);
  node.outputs.clear();
  with_node_context([&] { return describe(graph_, node); },
                    [&] {
                      node.attrs = complete_attributes(*node.op, node.attrs);
                      settle_fed_attributes(node);
                      for (ValueType& type : infer_node(graph_, node, output_count)) {
                        node.outputs.push_back(add_value(std::move(type), {}, id));
                      }
                    });
  const Node& added = graph_.nodes.emplace_back(std::move(node));
  on_node_added(id);
  return added;
}

ValueId GraphBuilder::cast(ValueId value, DType dtype) {
  return type(value).dtype == dtype ? value : add("cast", {value}, {{"dtype", dtype}});
}

void GraphBuilder::set_origin(std::string_view name, std::string_view device) {
  origin_name_ = name;
  origin_device_ = device;
}

const Tensor* GraphBuilder::constant_of(ValueId value) const {
  return value != kNoValue && graph_.values[value].constant.defined() ? &graph_.values[value].constant
                                                                      : nullptr;
}

std::optional<double> GraphBuilder::number_of(ValueId value) const {
  const Tensor* tensor = constant_of(value);
  const TypeSet real = kOrderedTypes | TypeSet{DType::kBool};
  if (tensor == nullptr || tensor->size() != 1 || !real.contains(tensor->dtype())) return std::nullopt;
  return to_floats(*tensor)[0];
}

const Node* GraphBuilder::producer(ValueId value) const {
  if (value == kNoValue || graph_.values[value].producer == kNoNode) return nullptr;
  const Node& node = graph_.nodes[graph_.values[value].producer];
  return node.op != nullptr ? &node : nullptr;
}

}  // namespace weft
