// Finds y / sqrt(mean(y²) + epsilon), which is an rmsNorm, or a layerNorm if y is x - mean(x). The constant
// scale and bias that follow join it as the sweep reaches them.
#include <algorithm>

#include "graph/passes/arithmetic.h"
#include "graph/passes/transformer.h"
#include "ops/core/type_lists.h"

namespace weft {
namespace {

/// A mean over some last axes, which stay as axes of size 1.
struct Mean {
  ValueId of;
  int axis;  ///< The first of them, counted from the end.
};

std::optional<Mean> as_mean(const Rewriter& r, ValueId value) {
  const Node* node = r.producer(value, "reduceMean");
  if (node == nullptr || !node->attrs.has("axes") || !node->attrs.get_bool("keepDims")) return std::nullopt;
  const auto axes = node->attrs.get_ints("axes");
  const int count = static_cast<int>(axes.size());
  const auto is_trailing = [&](int64_t axis) { return (axis < 0 ? axis : axis - r.rank(value)) >= -count; };
  if (count == 0 || !std::ranges::all_of(axes, is_trailing)) return std::nullopt;
  return Mean{node->input(0), -count};
}

/// The value that, raised to `exponent` in one or two steps, gives `value`.
ValueId base_of(const Rewriter& r, ValueId value, double exponent) {
  const std::optional<WithNumber> outer = as_power(r, r.producer(value));
  if (!outer) return kNoValue;
  if (outer->number == exponent) return outer->value;
  const std::optional<WithNumber> inner =
      outer->number == -1 ? as_power(r, r.producer(outer->value)) : std::nullopt;
  return inner && inner->number == -exponent ? inner->value : kNoValue;
}

/// Tries y * (mean(y²) + epsilon)^-0.5, given the sum in brackets.
ValueId norm_of(Rewriter& r, ValueId y, ValueId padded_variance) {
  const std::optional<WithNumber> variance = as_offset(r, r.producer(padded_variance));
  const std::optional<Mean> squares = variance ? as_mean(r, variance->value) : std::nullopt;
  if (!squares || base_of(r, squares->of, 2) != y) return kNoValue;
  const Attributes attrs{{"axis", squares->axis}, {"epsilon", variance->number}};
  if (const Node* centring = r.producer(y, "sub")) {
    const std::optional<Mean> mean = as_mean(r, centring->input(1));
    if (mean && mean->of == centring->input(0) && mean->axis == squares->axis)
      return r.add("layerNorm", {mean->of}, attrs);
  }
  return r.add("rmsNorm", {y}, attrs);
}

/// Tries the product or sum of a norm and a constant as one norm.
ValueId with_parameter(Rewriter& r, const Node& node, ValueId normalised, ValueId parameter) {
  const Node* norm = r.fusable_producer(normalised);
  if (norm == nullptr || r.constant_of(parameter) == nullptr) return kNoValue;
  const size_t slot = node.is("mul") ? 1 : 2;
  const bool has_room =
      norm->inputs.size() <= slot && (norm->is("layerNorm") || (norm->is("rmsNorm") && slot == 1));
  if (!has_room || !broadcasts_into(r.shape(parameter), r.shape(normalised))) return kNoValue;
  std::vector<ValueId> inputs = norm->inputs;
  inputs.resize(slot, kNoValue);
  inputs.push_back(parameter);
  return r.add(norm->op->name, inputs, norm->attrs);
}

ValueId fused(Rewriter& r, const Node& node) {
  if (node.is("div")) return norm_of(r, node.input(0), base_of(r, node.input(1), 0.5));
  if (!node.is("mul") && !node.is("add")) return kNoValue;
  for (const int side : {0, 1}) {
    const ValueId one = node.input(side);
    const ValueId other = node.input(1 - side);
    ValueId result = with_parameter(r, node, one, other);
    if (result == kNoValue && node.is("mul")) result = norm_of(r, one, base_of(r, other, -0.5));
    if (result != kNoValue) return result;
  }
  return kNoValue;
}

}  // namespace

void fuse_norms(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    if (!kFloatTypes.contains(r.dtype(node.output()))) return;
    if (const ValueId norm = fused(r, node); norm != kNoValue) r.replace(node.output(), norm);
  });
}

}  // namespace weft
