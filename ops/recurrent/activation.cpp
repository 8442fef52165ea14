#include "ops/recurrent/activation.h"

#include <algorithm>
#include <array>

#include "ops/core/copy.h"
#include "ops/core/registry.h"

namespace weft::recurrent {
namespace {

struct Definition {
  std::string_view name;
  int parameters;
  double alpha = 0;
  double beta = 0;
};

// In the order of Activation::Kind.
constexpr auto kDefinitions = std::to_array<Definition>({
    {"sigmoid", 0},
    {"tanh", 0},
    {"relu", 0},
    {"affine", 2, 1, 0},
    {"leakyRelu", 1, 0.01},
    {"thresholdedRelu", 1, 1},
    {"scaledTanh", 2, 1, 1},
    {"hardSigmoid", 2, 0.2, 0.5},
    {"elu", 1, 1},
    {"softsign", 0},
    {"softplus", 0},
});

const Definition& find_definition(std::string_view name) {
  std::array<std::string_view, kDefinitions.size()> names;
  for (size_t i = 0; i < names.size(); ++i) {
    if (kDefinitions[i].name == name) return kDefinitions[i];
    names[i] = kDefinitions[i].name;
  }
  fail("unknown activation ", quote(name), "; expected one of ", quote_all(names));
}

const Definition& take_definition(std::string_view& names) {
  const size_t comma = names.find(',');
  const Definition& definition = find_definition(names.substr(0, comma));
  names.remove_prefix(comma + 1);
  return definition;
}

void take_next(std::span<const double>& values, double& parameter) {
  if (values.empty()) return;
  parameter = values[0];
  values = values.subspan(1);
}

PointwiseProgram program_of(const Activation& f, DType dtype) {
  const Definition& definition = kDefinitions[static_cast<size_t>(f.kind)];
  std::vector<Tensor> literals;
  std::vector<PointwiseProgram::Step> steps;
  const auto last = [&] { return static_cast<int>(literals.size() + steps.size()); };
  const auto add = [&](std::string_view op, std::vector<int> operands, Attributes attrs = {}) {
    steps.push_back({&get_op(op), std::move(operands), std::move(attrs)});
    return last();
  };
  if (f.kind == Activation::Kind::kAffine) {
    add("addScalar", {add("scal", {0}, {{"alpha", f.alpha}})}, {{"alpha", f.beta}});
  } else if (f.kind == Activation::Kind::kScaledTanh) {
    add("scal", {add("tanh", {add("scal", {0}, {{"alpha", f.beta}})})}, {{"alpha", f.alpha}});
  } else if (f.kind == Activation::Kind::kThresholdedRelu) {
    literals = {from_floats(dtype, {}, {f.alpha}), from_floats(dtype, {}, {0})};
    add("where", {add("lessEqual", {0, 1}), 2, 0});
  } else {
    Attributes attrs;
    if (definition.parameters > 0) attrs.set("alpha", f.alpha);
    if (definition.parameters > 1) attrs.set("beta", f.beta);
    add(definition.name, {0}, attrs);
  }
  std::vector outputs{last()};
  return {{dtype}, std::move(literals), std::move(steps), std::move(outputs)};
}

}  // namespace

void check_activations(const Attributes& attrs, int count) {
  if (!attrs.has("activations")) return;
  std::string_view names = attrs.get_string("activations");
  const int64_t given = std::ranges::count(names, ',') + 1;
  require(given == count, "'activations' has ", given, " names; expected ", count);
  while (count-- > 0) take_definition(names);
}

std::vector<Activation> read_activations(const Attributes& attrs, int each, int directions) {
  const auto list = [&](std::string_view name) {
    return attrs.has(name) ? attrs.get_floats(name) : std::span<const double>();
  };
  std::span<const double> alphas = list("alphas");
  std::span<const double> betas = list("betas");
  std::string_view names = attrs.has("activations") ? attrs.get_string("activations") : "";
  std::vector<Activation> activations;
  for (int index = 0; index < each * directions; ++index) {
    const bool opens_gates = each > 1 && index % each == 0;
    const Definition& f =
        names.empty() ? find_definition(opens_gates ? "sigmoid" : "tanh") : take_definition(names);
    activations.push_back({static_cast<Activation::Kind>(&f - kDefinitions.data()), f.alpha, f.beta});
    if (f.parameters > 0) take_next(alphas, activations.back().alpha);
    if (f.parameters > 1) take_next(betas, activations.back().beta);
  }
  return activations;
}

Activations make_activations(std::span<const Activation> activations, DType dtype) {
  Activations made;
  for (const Activation& f : activations)
    made.tapes.emplace_back(made.programs.emplace_back(program_of(f, dtype)));
  return made;
}

}  // namespace weft::recurrent
