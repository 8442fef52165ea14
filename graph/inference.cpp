#include "graph/inference.h"

#include <algorithm>

#include "graph/shape_arithmetic.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/core/validate.h"

namespace weft {
namespace {

using Elements = std::vector<Dim>;

bool worth_following(const ValueType& type) {
  const TypeSet followed = kIndexTypes | TypeSet{DType::kBool};
  return followed.contains(type.dtype) && is_short(type);
}

Elements elements_of(const ValueType& type) {
  return type.elements ? *type.elements : Elements(product(type.dims).value(), Dim::unknown());
}

// Runs a data-moving op on the positions of its inputs' elements, to see where each one goes.
Elements moved_elements(const ShapeContext& c, int data_inputs) {
  Elements pool;
  std::vector<Tensor> inputs;
  for (int index = 0; index < c.input_count(); ++index) {
    if (index >= data_inputs) {
      inputs.push_back(known_elements(c.input(index)));
      if (!inputs.back().defined()) throw NotYetKnown();
      continue;
    }
    Ints positions;
    for (const Dim element : elements_of(c.input(index))) {
      positions.push_back(static_cast<int64_t>(pool.size()));
      pool.push_back(element);
    }
    inputs.push_back(Tensor::vector(positions).reshaped(to_shape(c.shape(index))));
  }
  Elements moved;
  for (const int64_t position : to_ints(evaluate(c.op().name, inputs, c.attrs())))
    moved.push_back(pool[position]);
  return moved;
}

Dim compare_equal(Dim a, Dim b) {
  if (a == b) return 1;
  const bool apart = differs(a, b) || (a - b).sign() == Sign::kPositive || (b - a).sign() == Sign::kPositive;
  return apart ? 0 : Dim::unknown();
}

Dim combine(std::string_view op, std::span<const Dim> x) {
  if (op == "add") return x[0] + x[1];
  if (op == "sub") return x[0] - x[1];
  if (op == "mul") return x[0] * x[1];
  if (op == "equal") return compare_equal(x[0], x[1]);
  if (op == "where") return x[0].known() ? x[x[0] == 0 ? 2 : 1] : Dim::unknown();
  // Division, where the way of rounding does not matter.
  const bool rounds_down = op == "floorDiv" || x[0].sign() != Sign::kAny || is_multiple(x[0], x[1]);
  return x[1].sign() == Sign::kPositive && rounds_down ? x[0] / x[1] : Dim::unknown();
}

Elements combined_elements(const ShapeContext& c) {
  const int64_t count = product(c.output().dims).value();
  std::vector<Elements> operands;
  for (int index = 0; index < c.input_count(); ++index) {
    const Elements& operand = operands.emplace_back(elements_of(c.input(index)));
    if (operand.size() != 1 && static_cast<int64_t>(operand.size()) != count) throw NotYetKnown();
  }
  Elements result;
  for (int64_t i = 0; i < count; ++i) {
    Dims arguments;
    for (const Elements& operand : operands) arguments.push_back(operand[operand.size() == 1 ? 0 : i]);
    result.push_back(combine(c.op().name, arguments));
  }
  return result;
}

Elements shape_elements(const ShapeContext& c) {
  const Dims& dims = c.shape();
  if (c.op().name == "sizeOf") return {product(dims)};
  const int64_t start = c.attrs().get_int("start");
  const int64_t first = std::clamp<int64_t>(start < 0 ? start + dims.size() : start, 0, dims.size());
  return {dims.begin() + first, dims.begin() + first + c.output().dims[0].value()};
}

// Numbers that the output's dtype would wrap are left to the kernel. Sizes are taken to fit in int32.
bool fits(Dim element, DType dtype) {
  if (dtype == DType::kBool) return element == 0 || element == 1;
  return dtype == DType::kInt64 || !element.known() ||
         element.value() == static_cast<int32_t>(element.value());
}

std::optional<Elements> follow_elements(const ShapeContext& c) {
  const std::string_view op = c.op().name;
  if (op == "shapeOf" || op == "sizeOf") return shape_elements(c);
  if (c.input_count() == 0 || c.input_count() > kMostShapeElements) return std::nullopt;
  for (int index = 0; index < c.input_count(); ++index) {
    if (!c.has_input(index) || !worth_following(c.input(index))) return std::nullopt;
  }
  if (op == "cast") return elements_of(c.input(0));
  if (c.op().joins) return moved_elements(c, c.input_count());
  if (op == "gather" || c.op().view != nullptr) return moved_elements(c, 1);
  for (const std::string_view arithmetic : {"add", "sub", "mul", "div", "floorDiv", "equal", "where"}) {
    if (op == arithmetic) return combined_elements(c);
  }
  return std::nullopt;
}

void infer_elements(const ShapeContext& c) {
  ValueType& output = c.output();
  if (c.output_count() != 1 || !worth_following(output)) return;
  try {
    output.elements = follow_elements(c);
  } catch (const NotYetKnown&) {
    return;
  } catch (const Error& error) {
    // An overflow or a bad index is for the kernel to wrap or report, if it ever runs.
    if (error.code() == ErrorCode::kOutOfMemory) throw;
  }
  if (!output.elements) return;
  for (Dim& element : *output.elements) element = fits(element, output.dtype) ? element : Dim::unknown();
}

std::vector<const ValueType*> input_types(const Graph& graph, const Node& node) {
  std::vector<const ValueType*> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs)
    inputs.push_back(input == kNoValue ? nullptr : &graph.values[input].type);
  return inputs;
}

}  // namespace

std::vector<ValueType> infer_node(const Graph& graph, const Node& node, int output_count) {
  require(static_cast<int>(node.subgraphs.size()) == node.op->subgraph_count, "expected ",
          node.op->subgraph_count, " subgraphs, got ", node.subgraphs.size());
  require(output_count > 0, "expected at least one output");
  const std::vector<const ValueType*> inputs = input_types(graph, node);
  std::vector<const ValueType*> fed_types;
  for (const NamedAttribute& attribute : node.attrs) {
    fed_types.push_back(attribute.value.fed() ? &graph.values[attribute.value.fed_value()].type : nullptr);
  }
  std::vector<Signature> signatures;
  signatures.reserve(node.subgraphs.size());
  for (const auto& subgraph : node.subgraphs) signatures.push_back(signature_of(*subgraph));

  std::vector<ValueType> outputs(output_count);
  ShapeContext c(*node.op, node.attrs, inputs, outputs);
  c.set_fed_types(fed_types);
  c.set_subgraphs(signatures);
  infer_outputs(c);
  for (ValueType& output : outputs) output.elements.reset();
  infer_elements(c);
  return outputs;
}

double count_flops(const Graph& graph, const Node& node) {
  ValueType output = graph.values[node.output()].type;
  return count_flops(ShapeContext(*node.op, node.attrs, input_types(graph, node), {&output, 1}));
}

AxisFlow follow_axis(const Graph& graph, const Node& node, int input, int axis) {
  ValueType output = graph.values[node.output()].type;
  return follow_axis(ShapeContext(*node.op, node.attrs, input_types(graph, node), {&output, 1}), input, axis);
}

ValueType constant_type(const Tensor& tensor) {
  ValueType type = ValueType::of(tensor);
  if (!worth_following(type)) return type;
  const Ints values = to_ints(tensor);
  type.elements.emplace(values.begin(), values.end());
  return type;
}

bool conforms(const Tensor& value, const ValueType& type) {
  if (value.kind() == ValueKind::kNothing) return type.optional;
  if (value.kind() != type.kind || value.dtype() != type.dtype) return false;
  if (value.kind() == ValueKind::kSequence || !type.ranked) return true;
  const auto fits_size = [](Dim expected, int64_t size) { return !differs(expected, size); };
  return std::equal(type.dims.begin(), type.dims.end(), value.shape().begin(), value.shape().end(),
                    fits_size);
}

Tensor known_elements(const ValueType& type) {
  if (!type.elements || !all_known(*type.elements)) return {};
  Ints values;
  for (const Dim element : *type.elements) values.push_back(element.value());
  const Shape shape = to_shape(type.dims);
  if (type.dtype == DType::kInt64) return Tensor::copy_of(type.dtype, shape, values.data());
  return from_floats(type.dtype, shape, Floats(values.begin(), values.end()));
}

Attribute fed_attribute(const OpDef& op, std::string_view name, const Tensor& tensor) {
  return with_context([&] { return str("attribute '", name, "'"); },
                      [&] { return Attribute::from_tensor(tensor, op.find_attr(name)->type); });
}

Attributes with_fed_values(const Node& node, FunctionRef<const Tensor&(ValueId)> tensor_of) {
  Attributes attrs = node.attrs;
  for (NamedAttribute& attribute : attrs) {
    if (!attribute.value.fed()) continue;
    attribute.value = fed_attribute(*node.op, attribute.name, tensor_of(attribute.value.fed_value()));
  }
  return attrs;
}

}  // namespace weft
