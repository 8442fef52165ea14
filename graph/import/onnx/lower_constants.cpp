#include "graph/import/onnx/lowering.h"
#include "ops/core/copy.h"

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
  require(!n.has("value_string") && !n.has("value_strings"), ErrorCode::kUnsupported,
          "strings are out of scope");
  return n.get_tensor("value");
}

Expr constant_of_shape(Lowering& n) {
  const Tensor value = n.has("value") ? n.get_tensor("value") : Tensor::scalar(0.0F);
  require(value.size() == 1, "attribute 'value' is ", value, "; expected one element");
  const Expr element = n.constant(value.reshaped({}));
  // Elements narrower than a byte cannot be broadcast as they are.
  const bool narrow = element_size(value.dtype()) == 0;
  return (narrow ? element.cast(DType::kFloat32) : element).broadcast_to(n.input().fed()).cast(value.dtype());
}

// At inference nothing is dropped. Before opset 12 only the runtime's mode, never the model, asks for more.
void dropout(Lowering& n) {
  const Expr x = n.input();
  if (n.has_input(2)) {
    const bool inert = n.input(2).number() == 0.0 || (n.has_input(1) && n.input(1).number() == 0.0);
    require(inert, ErrorCode::kUnsupported,
            "training is out of scope; expected a constant training_mode of false");
  }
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
