// The GEMMs and activations that ONNX Runtime's optimiser fuses. They are taken apart, and Weft's passes
// fuse them again.
#include <algorithm>
#include <array>
#include <numeric>

#include "graph/import/onnx/standard/activations.h"
#include "graph/import/onnx/standard/convolution.h"

namespace weft::onnx {
namespace {

/// Of the value and its parameters: alpha, and then beta or gamma.
struct FusedActivation {
  std::string_view name;
  size_t parameters;
  Expr (*apply)(Expr x, const Floats& p);
};

constexpr auto kFusedActivations = std::to_array<FusedActivation>({
    {"", 0, [](Expr x, const Floats&) { return x; }},
    {"Relu", 0, [](Expr x, const Floats&) { return x.apply("relu"); }},
    {"Tanh", 0, [](Expr x, const Floats&) { return x.apply("tanh"); }},
    {"Sigmoid", 0, [](Expr x, const Floats&) { return x.apply("sigmoid"); }},
    {"HardSwish", 0, [](Expr x, const Floats&) { return x.apply("hardSwish"); }},
    {"Softplus", 0, [](Expr x, const Floats&) { return x.apply("softplus"); }},
    {"Softsign", 0, [](Expr x, const Floats&) { return x.apply("softsign"); }},
    {"LeakyRelu", 1, [](Expr x, const Floats& p) { return x.apply("leakyRelu", {{"alpha", p[0]}}); }},
    {"Elu", 1, [](Expr x, const Floats& p) { return x.apply("elu", {{"alpha", p[0]}}); }},
    {"ThresholdedRelu", 1, [](Expr x, const Floats& p) { return thresholded_relu(x, p[0]); }},
    {"HardSigmoid", 2,
     [](Expr x, const Floats& p) { return x.apply("hardSigmoid", {{"alpha", p[0]}, {"beta", p[1]}}); }},
    {"Selu", 2, [](Expr x, const Floats& p) { return selu(x, p[0], p[1]); }},
    {"ScaledTanh", 2, [](Expr x, const Floats& p) { return (x * p[1]).apply("tanh") * p[0]; }},
    {"ParametricSoftplus", 2, [](Expr x, const Floats& p) { return (x * p[1]).apply("softplus") * p[0]; }},
    {"Clip", 2,
     [](Expr x, const Floats& p) {
       return Expr(x.builder(), x.builder().add("clip", {x, x.scalar(p[0]), x.scalar(p[1])}));
     }},
});

const FusedActivation* activation_of(const Lowering& n) {
  return std::ranges::find(kFusedActivations, n.get_string("activation", ""), &FusedActivation::name);
}

LoweringTable::Modes unsupported_activation(const Lowering& n) {
  if (activation_of(n) != kFusedActivations.end()) return {};
  return {str("activation=", quote(n.get_string("activation")))};
}

Expr activated(const Lowering& n, Expr x, const Floats& parameters) {
  const FusedActivation& activation = *activation_of(n);
  require(parameters.size() >= activation.parameters, "its activation ", activation.name, " has ",
          parameters.size(), " parameters; expected ", activation.parameters);
  return activation.apply(x, parameters);
}

Expr fused_conv(Lowering& n) {
  const Expr y = n.add("conv", {n.input(0), n.input(1), n.optional_input(2)}, convolution_of(n, n.input(1)));
  return activated(n, n.has_input(3) ? y + n.input(3) : y, n.get_floats("activation_params", Floats{}));
}

Expr fused_gemm(Lowering& n) {
  Floats parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (n.has(name)) parameters.push_back(n.get_float(name));
  }
  return activated(n, LoweringTable::instance().find("Gemm")->single(n), parameters);
}

Expr fused_matmul(Lowering& n) {
  const auto operand = [&](int index, bool moves_batch, bool transposes) {
    const Expr x = n.input(index);
    if ((!moves_batch && !transposes) || x.rank() < 2) return x;
    Ints order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (transposes) std::swap(order.back(), order[order.size() - 2]);
    return x.transpose(order);
  };
  const Expr y = operand(0, n.get_bool("transBatchA"), n.get_bool("transA"))
                     .with("matmul", operand(1, n.get_bool("transBatchB"), n.get_bool("transB")));
  return n.get_float("alpha", 1) == 1 ? y : y * n.get_float("alpha");
}

Expr gelu_of_sum(const Lowering& n, std::string_view approximation) {
  return (n.has_input(1) ? n.input(0) + n.input(1) : n.input(0))
      .apply("gelu", {{"approximate", approximation}});
}

}  // namespace

void register_fused(LoweringTable& table) {
  table.add("com.microsoft.FusedConv", fused_conv);
  table.limit("com.microsoft.FusedConv", unsupported_activation);
  table.add("com.microsoft.FusedGemm", fused_gemm);
  table.limit("com.microsoft.FusedGemm", unsupported_activation);
  table.add("com.microsoft.FusedMatMul", fused_matmul);
  table.rename("com.microsoft.Gelu", "gelu");
  table.add("com.microsoft.BiasGelu", [](Lowering& n) { return gelu_of_sum(n, "none"); });
  table.add("com.microsoft.FastGelu", [](Lowering& n) { return gelu_of_sum(n, "tanh"); });
  table.add("com.microsoft.QuickGelu",
            [](Lowering& n) { return swish(n.input(), n.get_float("alpha", 1.702)); });
}

}  // namespace weft::onnx
