#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/standard/activations.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

// For the ops whose attributes have the same names and defaults in Weft.
Expr with_same_attributes(Lowering& n) {
  Attributes attrs;
  for (const std::string_view name : {"alpha", "beta", "approximate"}) n.copy(attrs, name);
  return n.input().apply(n.native_op(), attrs);
}

Expr celu(Lowering& n) {
  const Expr x = n.input();
  const double alpha = n.get_float("alpha", 1);
  if (alpha == 1) return x.apply("elu");
  return where(x.with("less", x.scalar(0)), (x / alpha).apply("expm1") * alpha, x);
}

// The threshold and the bias are floats even where the elements are integers.
Expr shrink(Lowering& n) {
  const DType dtype = n.input().dtype();
  const Expr x = n.input().cast(kIntegerTypes.contains(dtype) ? DType::kFloat64 : dtype);
  const double threshold = n.get_float("lambd", 0.5);
  const double bias = n.get_float("bias", 0);
  const Expr upper = where(x.with("greater", x.scalar(threshold)), x - bias, x.scalar(0));
  return where(x.with("less", x.scalar(-threshold)), x + bias, upper).cast(dtype);
}

// Before opset 7, a vector of slopes had one for each channel.
Expr prelu(Lowering& n) {
  const Expr x = n.input();
  Expr slope = n.input(1);
  if (n.opset() < 7 && slope.rank() == 1 && x.rank() > 2) {
    Ints shape(x.rank() - 1, 1);
    shape[0] = -1;
    slope = slope.reshape(shape);
  }
  return x.with("prelu", slope);
}

}  // namespace

Expr selu(Expr x, double alpha, double gamma) { return x.apply("elu", {{"alpha", alpha}}) * gamma; }

Expr thresholded_relu(Expr x, double alpha) {
  return where(x.with("greater", x.scalar(alpha)), x, x.scalar(0));
}

Expr swish(Expr x, double alpha) { return alpha == 1 ? x.apply("silu") : x * (x * alpha).apply("sigmoid"); }

void register_activations(LoweringTable& table) {
  table.rename("Relu", "relu");
  table.rename("Sigmoid", "sigmoid");
  table.rename("Softplus", "softplus");
  table.rename("Softsign", "softsign");
  table.rename("Mish", "mish");
  table.rename("HardSwish", "hardSwish");
  table.add("LeakyRelu", with_same_attributes, "leakyRelu");
  table.add("Elu", with_same_attributes, "elu");
  table.add("HardSigmoid", with_same_attributes, "hardSigmoid");
  table.add("Gelu", with_same_attributes, "gelu");
  table.add("GeGLU", [](Lowering& n) { return with_same_attributes(n) * n.input(1); }, "gelu");
  table.add("Selu", [](Lowering& n) {
    return selu(n.input(), n.get_float("alpha", 1.6732632423543772),
                n.get_float("gamma", 1.0507009873554805));
  });
  table.add("Celu", celu);
  table.add("Swish", [](Lowering& n) { return swish(n.input(), n.get_float("alpha", 1)); });
  table.add("SwiGLU", [](Lowering& n) { return swish(n.input(), n.get_float("alpha", 1)) * n.input(1); });
  table.add("ThresholdedRelu",
            [](Lowering& n) { return thresholded_relu(n.input(), n.get_float("alpha", 1)); });
  table.add("Shrink", shrink);
  table.add("PRelu", prelu);
}

}  // namespace weft::onnx
