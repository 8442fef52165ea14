#include "ops/recurrent/activation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/core/error.h"
#include "ops/simd/elementwise.h"

namespace weft {
namespace {

using Kind = GateActivation::Kind;

struct Definition {
  std::string_view name;
  int parameters;
  GateActivation defaults;
};

constexpr std::array<Definition, 11> kDefinitions = {{
    {"sigmoid", 0, {Kind::kSigmoid}},
    {"tanh", 0, {Kind::kTanh}},
    {"relu", 0, {Kind::kRelu}},
    {"affine", 2, {Kind::kAffine, 1, 0}},
    {"leakyRelu", 1, {Kind::kLeakyRelu, 0.01}},
    {"thresholdedRelu", 1, {Kind::kThresholdedRelu, 1}},
    {"scaledTanh", 2, {Kind::kScaledTanh, 1, 1}},
    {"hardSigmoid", 2, {Kind::kHardSigmoid, 0.2, 0.5}},
    {"elu", 1, {Kind::kElu, 1}},
    {"softsign", 0, {Kind::kSoftsign}},
    {"softplus", 0, {Kind::kSoftplus}},
}};

const Definition& find_definition(std::string_view name) {
  std::array<std::string_view, kDefinitions.size()> names;
  for (size_t i = 0; i < names.size(); ++i) {
    if (kDefinitions[i].name == name) return kDefinitions[i];
    names[i] = kDefinitions[i].name;
  }
  fail("unknown activation ", quote(name), "; expected one of ", quote_all(names));
}

double value_at(const GateActivation& f, double x) {
  switch (f.kind) {
    case Kind::kSigmoid: return 1 / (1 + std::exp(-x));
    case Kind::kTanh: return std::tanh(x);
    case Kind::kRelu: return std::max(x, 0.0);
    case Kind::kAffine: return f.alpha * x + f.beta;
    case Kind::kLeakyRelu: return x < 0 ? f.alpha * x : x;
    case Kind::kThresholdedRelu: return x <= f.alpha ? 0 : x;
    case Kind::kScaledTanh: return f.alpha * std::tanh(f.beta * x);
    case Kind::kHardSigmoid: return std::clamp(f.alpha * x + f.beta, 0.0, 1.0);
    case Kind::kElu: return x < 0 ? f.alpha * std::expm1(x) : x;
    case Kind::kSoftsign: return x / (1 + std::abs(x));
    case Kind::kSoftplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
  return x;
}

void take_next(std::span<const double>& values, double& parameter) {
  if (values.empty()) return;
  parameter = values[0];
  values = values.subspan(1);
}

}  // namespace

void GateActivation::apply(float* x, int64_t count) const {
  const auto vectorized = [&](simd::Unary function) {
    simd::apply(function, {x}, x, count, static_cast<float>(alpha), static_cast<float>(beta));
  };
  switch (kind) {
    case Kind::kSigmoid: vectorized(simd::Unary::kSigmoid); break;
    case Kind::kTanh: vectorized(simd::Unary::kTanh); break;
    case Kind::kRelu: vectorized(simd::Unary::kRelu); break;
    case Kind::kLeakyRelu: vectorized(simd::Unary::kLeakyRelu); break;
    case Kind::kHardSigmoid: vectorized(simd::Unary::kHardSigmoid); break;
    case Kind::kElu: vectorized(simd::Unary::kElu); break;
    case Kind::kSoftsign: vectorized(simd::Unary::kSoftsign); break;
    case Kind::kSoftplus: vectorized(simd::Unary::kSoftplus); break;
    default:
      for (float& element : std::span(x, count)) element = static_cast<float>(value_at(*this, element));
  }
}

void GateActivation::apply(double* x, int64_t count) const {
  for (double& element : std::span(x, count)) element = value_at(*this, element);
}

void read_activations(const Attributes& attrs, std::span<GateActivation> result) {
  std::string_view names = attrs.get_string("activations");
  const int64_t count = std::count(names.begin(), names.end(), ',') + 1;
  require(count == std::ssize(result), "'activations' has ", count, " names; expected ", result.size());
  std::span<const double> alphas =
      attrs.has("alphas") ? attrs.get_floats("alphas") : std::span<const double>();
  std::span<const double> betas = attrs.has("betas") ? attrs.get_floats("betas") : std::span<const double>();
  for (GateActivation& activation : result) {
    const size_t comma = names.find(',');
    const Definition& definition = find_definition(names.substr(0, comma));
    names.remove_prefix(comma + 1);
    activation = definition.defaults;
    if (definition.parameters > 0) take_next(alphas, activation.alpha);
    if (definition.parameters > 1) take_next(betas, activation.beta);
  }
}

}  // namespace weft
