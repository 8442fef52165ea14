// GELU is x/2 * (1 + f(p(x))), with f erf or tanh and p a polynomial. Exporters order and group the factors
// in many ways, so this pass multiplies out what it finds and compares coefficients.
#include <array>
#include <cmath>
#include <numbers>

#include "graph/passes/arithmetic.h"
#include "graph/passes/fusions/fusion.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::fusions {
namespace {

/// Coefficients, from that of 1 to that of x³.
using Cubic = std::array<double, 4>;

constexpr int kDeepest = 6;
constexpr double kTanhGain = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Cubic kErfArgument{0, 1 / std::numbers::sqrt2, 0, 0};
constexpr Cubic kTanhArgument{0, kTanhGain, 0, kTanhGain * 0.044715};

std::optional<Cubic> times(const std::optional<Cubic>& a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  Cubic result{};
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t j = 0; j < result.size(); ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (term == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += term;
    }
  }
  return result;
}

std::optional<Cubic> plus(std::optional<Cubic> a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

struct GeluParts {
  Pattern product = op("mul");
  Pattern sum = op("add");
  Pattern erf = op("erf");
  Pattern curve = erf | op("tanh");
};

/// `value` as a polynomial in x.
// NOLINTNEXTLINE(misc-no-recursion): at most kDeepest deep
std::optional<Cubic> in_terms_of(const Rewriter& r, const GeluParts& parts, ValueId value, ValueId x,
                                 int depth = 0) {
  if (value == x) return Cubic{0, 1};
  const Node* node = r.producer(value);
  if (node == nullptr || depth == kDeepest) return std::nullopt;
  if (const auto scaled = as_scaling(r, node))
    return times(in_terms_of(r, parts, scaled->value, x, depth + 1), Cubic{scaled->number});
  if (const auto moved = as_offset(r, node))
    return plus(in_terms_of(r, parts, moved->value, x, depth + 1), Cubic{moved->number});
  if (const auto power = as_power(r, node); power && (power->number == 2 || power->number == 3)) {
    const std::optional<Cubic> base = in_terms_of(r, parts, power->value, x, depth + 1);
    return times(times(base, base), power->number == 3 ? base : Cubic{1});
  }
  const bool multiplies = match(r, parts.product, value).has_value();
  if (!multiplies && !match(r, parts.sum, value)) return std::nullopt;
  const std::optional<Cubic> first = in_terms_of(r, parts, node->input(0), x, depth + 1);
  const std::optional<Cubic> second =
      first ? in_terms_of(r, parts, node->input(1), x, depth + 1) : std::nullopt;
  return multiplies ? times(first, second) : plus(first, second);
}

/// Whether they are equal but for the rounding of constants to `dtype`.
bool agree(const std::optional<Cubic>& found, const Cubic& wanted, DType dtype) {
  const double tolerance = dtype == DType::kFloat64 ? 1e-14 : dtype == DType::kFloat32 ? 1e-6 : 4e-3;
  for (size_t i = 0; found && i < wanted.size(); ++i) {
    if (!(std::abs((*found)[i] - wanted[i]) <= tolerance * wanted[i])) return false;
  }
  return found.has_value();
}

/// The erf or tanh that `value` is an affine function of.
const Node* curve_behind(const Rewriter& r, const GeluParts& parts, ValueId value) {
  for (int depth = 0; depth < kDeepest; ++depth) {
    const Node* node = r.fusable_producer(value);
    if (node == nullptr || match(r, parts.curve, value)) return node;
    std::optional<WithNumber> step = as_scaling(r, node);
    if (!step) step = as_offset(r, node);
    if (!step) break;
    value = step->value;
  }
  return nullptr;
}

/// Tries `factor` * `linear` * `gate` as a GELU, where `linear` is x or a multiple of it.
ValueId gelu_of(Rewriter& r, const GeluParts& parts, double factor, ValueId linear, ValueId gate) {
  const Node* curve = curve_behind(r, parts, gate);
  if (curve == nullptr) return kNoValue;
  const bool exact = match(r, parts.erf, curve->output()).has_value();
  const WithNumber scaled = as_scaling(r, r.producer(linear)).value_or(WithNumber{linear, 1});
  for (const WithNumber x : {WithNumber{linear, 1}, scaled}) {
    const std::optional<Cubic> outer =
        times(in_terms_of(r, parts, gate, curve->output()), Cubic{factor * x.number});
    if (agree(outer, {0.5, 0.5}, r.dtype(gate)) &&
        agree(in_terms_of(r, parts, curve->input(0), x.value), exact ? kErfArgument : kTanhArgument,
              r.dtype(gate))) {
      return r.add("gelu", {x.value}, {{"approximate", exact ? "none" : "tanh"}});
    }
  }
  return kNoValue;
}

}  // namespace

WEFT_FUSION(gelu) {
  const GeluParts parts;
  const Pattern linear = any();
  const Pattern gate = any();
  const Pattern product = linear * gate;
  const auto fuse = [=](Rewriter& r, const Match& m) {
    const std::optional<WithNumber> scaled = as_scaling(r, &m.node());
    if (scaled && r.fusable_producer(scaled->value) == nullptr) return kNoValue;
    ValueId gelu = kNoValue;
    match(r, product, scaled ? scaled->value : m.value(), [&](const Match& factors) {
      gelu = gelu_of(r, parts, scaled ? scaled->number : 1, factors[linear], factors[gate]);
      return gelu != kNoValue;
    });
    return gelu;
  };
  return {{of_type(kFloatTypes, op("mul") | op("div") | op("scal")), fuse}};
}

}  // namespace weft::fusions
