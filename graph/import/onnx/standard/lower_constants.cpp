#include "graph/import/onnx/lowering.h"
#include "ops/core/copy.h"
#include "ops/core/strings.h"

namespace weft::onnx {
namespace {

Tensor constant_value(const Lowering& n) {
  if (n.has("sparse_value")) return n.get_tensor("sparse_value");
  if (n.has("value_int")) return Tensor::scalar(n.get_int("value_int"));
  if (n.has("value_ints")) return Tensor::vector(n.get_ints("value_ints"));
  if (n.has("value_float")) return from_floats(DType::kFloat32, {}, {n.get_float("value_float")});
  if (n.has("value_floats")) {
    const Floats values = n.get_floats("value_floats");
    return from_floats(DType::kFloat32, {std::ssize(values)}, values);
  }
  if (n.has("value_string")) return from_strings({}, std::array{n.get_string("value_string")});
  if (n.has("value_strings")) return n.get_string_tensor("value_strings");
  return n.get_tensor("value");
}

Expr constant_of_shape(Lowering& n) {
  const Tensor value = n.has("value") ? n.get_tensor("value") : Tensor::scalar(0.0F);
  require(value.size() == 1, "attribute 'value' is ", value, "; expected one element");
  return n.constant(value.reshaped({})).unpacked().broadcast_to(n.input().fed()).cast(value.dtype());
}

// At inference nothing is dropped. Before opset 12 only the runtime's mode, never the model, asks for more.
Expr unless_training(const Lowering& n) {
  if (!n.has_input(2) || n.input(2).number() == 0.0) return n.input();
  constexpr std::string_view kRefusal = "training is out of scope; expected training_mode to be false";
  const Expr ratio = n.has_input(1) ? n.input(1).cast(DType::kFloat64) : n.scalar(DType::kFloat64, 0.5);
  const Expr inert = n.input(2).apply("not").with("or", ratio.with("equal", ratio.scalar(0)));
  require(inert.number() != 0.0, ErrorCode::kUnsupported, kRefusal);
  return inert.number() ? n.input() : n.input().with("assert", inert, {{"message", kRefusal}});
}

void dropout(Lowering& n) {
  const Expr x = unless_training(n);
  n.set_output(0, x);
  if (!n.wants(1)) return;
  n.set_output(1, n.scalar(n.opset() >= 10 ? DType::kBool : x.dtype(), 1).broadcast_to(x.sizes().fed()));
}

}  // namespace

void register_constants(LoweringTable& table) {
  table.add("Constant", [](Lowering& n) { return n.constant(constant_value(n)); });
  table.add("ConstantOfShape", constant_of_shape);
  table.add("Dropout", dropout);
  table.add("Identity", [](Lowering& n) { return n.input(); });
}

}  // namespace weft::onnx
