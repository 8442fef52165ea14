#include "graph/passes/activations.h"

#include <limits>

namespace weft {
namespace {

using simd::Activation;
using Kind = Activation::Kind;

std::optional<Activation> as_clip(const Rewriter& r, const Node& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto bound = [&](int index, double otherwise) -> std::optional<double> {
    if (node.input(index) == kNoValue) return otherwise;
    return r.type(node.input(index)).dims.empty() ? r.number_of(node.input(index)) : std::nullopt;
  };
  const std::optional<double> low = bound(1, -kInfinity);
  const std::optional<double> high = bound(2, kInfinity);
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return Activation::clip(static_cast<float>(*low), static_cast<float>(*high));
}

}  // namespace

std::optional<Activation> as_activation(const Rewriter& r, const Node& node) {
  const auto number = [&](std::string_view name) { return static_cast<float>(node.attrs.get_float(name)); };
  if (node.is("relu")) return Activation::relu();
  if (node.is("clip")) return as_clip(r, node);
  if (node.is("leakyRelu")) return Activation{Kind::kLeakyRelu, number("alpha")};
  if (node.is("hardSigmoid")) return Activation{Kind::kHardSigmoid, number("alpha"), number("beta")};
  if (node.is("hardSwish")) return Activation{Kind::kHardSwish};
  if (node.is("sigmoid")) return Activation{Kind::kSigmoid};
  if (node.is("silu")) return Activation{Kind::kSilu};
  if (node.is("tanh")) return Activation{Kind::kTanh};
  if (node.is("gelu"))
    return Activation{node.attrs.get_string("approximate") == "tanh" ? Kind::kGeluTanh : Kind::kGelu};
  return std::nullopt;
}

const Node* next_on_cpu(const Rewriter& r, ValueId value, std::string_view op) {
  const Node* next = r.sole_user(value, op);
  return next != nullptr && next->on_cpu() ? next : nullptr;
}

std::optional<Activated> activation_after(const Rewriter& r, ValueId value) {
  const Node* next = next_on_cpu(r, value);
  if (next == nullptr || next->input(0) != value) return std::nullopt;
  const std::optional<Activation> activation = as_activation(r, *next);
  return activation ? std::optional(Activated{*activation, next->output()}) : std::nullopt;
}

}  // namespace weft
