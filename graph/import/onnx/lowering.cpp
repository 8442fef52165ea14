#include "graph/import/onnx/lowering.h"

#include "graph/import/onnx/file/types.h"
#include "graph/import/onnx/scope.h"
#include "ops/core/strings.h"

namespace weft::onnx {
namespace {

using Type = AttributeProto::Type;

[[noreturn]] void fail_for_type(const AttributeProto& attribute, std::string_view expected) {
  fail(ErrorCode::kInvalidModel, "attribute ", quote(attribute.name), " should be ", expected);
}

const AttributeProto& of_type(const Lowering& n, std::string_view name, Type type,
                              std::string_view expected) {
  const AttributeProto& attribute = n.attribute(name);
  if (attribute.type != type) fail_for_type(attribute, expected);
  return attribute;
}

Attribute to_attribute(const AttributeProto& attribute) {
  switch (attribute.type) {
    case Type::kFloat: return double{attribute.real};
    case Type::kInt: return attribute.integer;
    case Type::kString: return attribute.bytes;
    case Type::kFloats: return attribute.reals;
    case Type::kInts: return attribute.integers;
    default: fail_for_type(attribute, "a number, a list of numbers or a string");
  }
}

Attribute converted(const AttributeProto& attribute, AttrType type) {
  const Attribute value = to_attribute(attribute);
  return with_context([&] { return str("attribute ", quote(attribute.name)); },
                      [&] { return value.converted_to(type); });
}

}  // namespace

Lowering::Lowering(Scope& scope, const NodeProto& node, std::vector<ValueId> inputs,
                   std::string_view native_op)
    : scope_(scope),
      node_(node),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size(), kNoValue),
      native_op_(native_op) {}

std::string_view Lowering::op_type() const { return node_.op_type; }

int64_t Lowering::opset() const { return scope_.opset(); }

std::string_view Lowering::producer() const { return scope_.producer(); }

GraphBuilder& Lowering::builder() const { return scope_.builder(); }

Expr Lowering::input(int index) const {
  require(has_input(index), ErrorCode::kInvalidModel, "input ", index, " is missing");
  return expr(inputs_[index]);
}

Expr Lowering::optional_input(int index) const { return expr(has_input(index) ? inputs_[index] : kNoValue); }

bool Lowering::names_input(int index) const {
  return index < std::ssize(node_.inputs) && !node_.inputs[index].empty();
}

bool Lowering::wants(int index) const { return index < output_count() && !node_.outputs[index].empty(); }

void Lowering::set_output(int index, ValueId value) {
  if (index < output_count()) outputs_[index] = value;
}

void Lowering::set_outputs(const std::vector<ValueId>& values) {
  for (int index = 0; index < std::ssize(values); ++index) set_output(index, values[index]);
}

bool Lowering::has(std::string_view name) const { return scope_.find_attribute(node_, name) != nullptr; }

const AttributeProto& Lowering::attribute(std::string_view name) const {
  const AttributeProto* attribute = scope_.find_attribute(node_, name);
  require(attribute != nullptr, ErrorCode::kInvalidModel, "the attribute '", name, "' is missing");
  return *attribute;
}

int64_t Lowering::get_int(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : converted(attribute(name), AttrType::kInt).as_int();
}

double Lowering::get_float(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : converted(attribute(name), AttrType::kFloat).as_float();
}

std::string_view Lowering::get_string(std::string_view name, std::optional<std::string_view> fallback) const {
  return fallback && !has(name) ? *fallback : of_type(*this, name, Type::kString, "a string").bytes;
}

Ints Lowering::get_ints(std::string_view name, std::optional<Ints> fallback) const {
  if (fallback && !has(name)) return *fallback;
  const Attribute list = converted(attribute(name), AttrType::kInts);
  return {list.as_ints().begin(), list.as_ints().end()};
}

Floats Lowering::get_floats(std::string_view name, std::optional<Floats> fallback) const {
  if (fallback && !has(name)) return *fallback;
  const Attribute list = converted(attribute(name), AttrType::kFloats);
  return {list.as_floats().begin(), list.as_floats().end()};
}

std::vector<std::string_view> Lowering::get_strings(std::string_view name) const {
  return has(name) ? of_type(*this, name, Type::kStrings, "a list of strings").strings : Names();
}

Tensor Lowering::get_string_tensor(std::string_view name) const {
  const Names strings = get_strings(name);
  return from_strings({std::ssize(strings)}, strings);
}

DType Lowering::get_dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && !has(name) ? *fallback : to_dtype(get_int(name));
}

Tensor Lowering::get_tensor(std::string_view name) const {
  const AttributeProto& tensor = attribute(name);
  if (tensor.type == Type::kSparseTensor) return scope_.tensors().sparse(tensor.bytes);
  return scope_.tensors().dense(of_type(*this, name, Type::kTensor, "a tensor").bytes);
}

const GraphProto& Lowering::get_graph(std::string_view name) const {
  const AttributeProto& holder = attribute(name);
  if (!holder.graph) fail_for_type(holder, "a graph");
  return *holder.graph;
}

void Lowering::copy(Attributes& attrs, std::string_view name, std::string_view onnx_name) const {
  if (const AttributeProto* found = scope_.find_attribute(node_, onnx_name.empty() ? name : onnx_name)) {
    attrs.set(name, to_attribute(*found));
  }
}

bool Lowering::feed(Attributes& attrs, std::string_view name, int index,
                    std::string_view old_attribute) const {
  if (has_input(index)) {
    attrs.set(name, input(index).fed());
    return true;
  }
  if (old_attribute.empty()) return false;
  copy(attrs, name, old_attribute);
  return has(old_attribute);
}

Expr Lowering::add(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs) const {
  return expr(builder().add(op, inputs, attrs));
}

void Lowering::emit(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs,
                    std::optional<int> count) {
  set_outputs(builder().add_multi(op, inputs, attrs, count.value_or(output_count())));
}

std::vector<ValueId> Lowering::inline_graph(std::string_view name,
                                            const std::vector<ValueId>& arguments) const {
  const GraphProto& graph = get_graph(name);
  Scope inner(scope_, graph, builder());
  inner.bind_inputs(arguments);
  for (const std::string_view outer : graph.outer_names) inner.bind(outer, scope_.value(outer));
  return inner.compute_outputs();
}

}  // namespace weft::onnx
