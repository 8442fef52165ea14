#include "graph/import/expr.h"

#include "graph/inference.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

// Enough for the arithmetic by which exporters compute an axis or a condition. The rest is for the passes.
constexpr int kMostSteps = 64;
constexpr int64_t kMostElements = 256;

bool cheap_to_evaluate(const Node& node, const ValueType& type) {
  return node.outputs.size() == 1 && node.subgraphs.empty() && !node.op->stateful && type.plain() &&
         type.static_shape() && product(type.dims).value() <= kMostElements;
}

Tensor evaluate_early(const GraphBuilder& builder, ValueId value, int& steps_left) {
  if (const Tensor* constant = builder.constant_of(value)) return *constant;
  if (Tensor elements = known_elements(builder.type(value)); elements.defined()) return elements;
  const Node* node = builder.producer(value);
  if (node == nullptr || --steps_left < 0 || !cheap_to_evaluate(*node, builder.type(value))) return {};
  for (const NamedAttribute& attribute : node->attrs) {
    if (attribute.value.fed()) return {};
  }
  std::vector<Tensor> inputs;
  for (const ValueId input : node->inputs) {
    inputs.push_back(input == kNoValue ? Tensor() : evaluate_early(builder, input, steps_left));
    if (input != kNoValue && (!inputs.back().defined() || inputs.back().size() > kMostElements)) return {};
  }
  return densified(evaluate(node->op->name, inputs, node->attrs));
}

}  // namespace

GraphBuilder& Expr::builder() const {
  require(present(), ErrorCode::kInvalidModel, "a required input is missing");
  return *builder_;
}

Tensor Expr::known() const {
  const GraphBuilder& graph = builder();
  int steps_left = kMostSteps;
  try {
    return evaluate_early(graph, id_, steps_left);
  } catch (const Error& error) {
    // A zero divisor or a bad index is for the run to report, if it ever gets there.
    if (error.code() == ErrorCode::kOutOfMemory) throw;
    return {};
  }
}

std::optional<double> Expr::number() const {
  const Tensor value = known();
  const TypeSet real = kOrderedTypes | TypeSet{DType::kBool};
  if (value.size() != 1 || !real.contains(value.dtype())) return std::nullopt;
  return to_floats(value)[0];
}

Fed Expr::fed() const {
  if (builder().constant_of(id_) != nullptr) return {id_};
  const Tensor value = known();
  return {value.defined() ? builder().constant(value) : id_};
}

Expr Expr::apply(std::string_view op, const Attributes& attrs) const {
  return {builder(), builder().add(op, {id_}, attrs)};
}

Expr Expr::with(std::string_view op, Expr other, const Attributes& attrs) const {
  return {builder(), builder().add(op, {id_, other}, attrs)};
}

Expr Expr::scalar(double value) const { return {builder(), builder().scalar(dtype(), value)}; }

Expr Expr::cast(DType dtype) const { return {builder(), builder().cast(id_, dtype)}; }

Expr Expr::widened() const { return kHalfTypes.contains(dtype()) ? cast(DType::kFloat32) : *this; }

Expr Expr::unpacked() const { return kSubByteTypes.contains(dtype()) ? cast(DType::kFloat32) : *this; }

Expr Expr::reshape(const Attribute& shape) const { return apply("reshape", {{"shape", shape}}); }

Expr Expr::broadcast_to(const Attribute& shape) const { return apply("broadcastTo", {{"shape", shape}}); }

Expr Expr::squeeze(const Attribute& axes) const { return apply("squeeze", {{"axes", axes}}); }

Expr Expr::unsqueeze(const Attribute& axes) const { return apply("unsqueeze", {{"axes", axes}}); }

Expr Expr::transpose(const Ints& perm) const { return apply("transpose", {{"perm", perm}}); }

Expr Expr::slice(int64_t axis, const Attribute& start, const Attribute& end) const {
  return apply("slice", {{"starts", start}, {"ends", end}, {"axes", axis}});
}

Expr Expr::reversed(int64_t axis) const {
  return apply("slice", {{"starts", -1}, {"ends", INT64_MIN}, {"steps", -1}, {"axes", axis}});
}

Expr Expr::sizes(int64_t first, int64_t last) const {
  Attributes attrs{{"start", first}};
  if (last < kMaxRank) attrs.set("end", last);
  return apply("shapeOf", attrs);
}

Expr where(Expr condition, Expr if_true, Expr if_false) {
  return {condition.builder(), condition.builder().add("where", {condition, if_true, if_false})};
}

Expr concat(const std::vector<Expr>& parts, int64_t axis) {
  require(!parts.empty(), "expected at least one tensor to join");
  GraphBuilder& builder = parts[0].builder();
  return {builder, builder.add("concat", {parts.begin(), parts.end()}, {{"axis", axis}})};
}

}  // namespace weft
