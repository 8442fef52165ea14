// Finds y / sqrt(mean(y²) + epsilon), which is an rmsNorm, or a layerNorm if y is x - mean(x). The constant
// scale and bias that follow join it as the sweep reaches them.
#include <algorithm>

#include "graph/passes/arithmetic.h"
#include "graph/passes/fusions/fusion.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::fusions {
namespace {

/// The first axis of a mean, counted from the end, if it is taken over the last ones; else 0.
int first_of_last_axes(const Rewriter& r, const Node& mean) {
  if (!mean.attrs.has("axes")) return 0;
  const auto axes = mean.attrs.get_ints("axes");
  const int count = static_cast<int>(axes.size());
  const auto is_trailing = [&](int64_t axis) {
    return (axis < 0 ? axis : axis - r.rank(mean.output())) >= -count;
  };
  return std::ranges::all_of(axes, is_trailing) ? -count : 0;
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

class NormFinder {
 public:
  /// Tries y * (mean(y²) + epsilon)^-0.5, given the sum in brackets.
  ValueId operator()(Rewriter& r, ValueId y, ValueId padded_variance) const {
    const std::optional<WithNumber> variance = as_offset(r, r.producer(padded_variance));
    const std::optional<Match> squares = variance ? match(r, mean_, variance->value) : std::nullopt;
    const int axis = squares ? first_of_last_axes(r, squares->node()) : 0;
    if (!squares || axis == 0 || base_of(r, (*squares)[x_], 2) != y) return kNoValue;
    const Attributes attrs{{"axis", axis}, {"epsilon", variance->number}};
    const std::optional<Match> centring = match(r, centred_, y);
    if (centring && first_of_last_axes(r, centring->node(mean_)) == axis)
      return r.add("layerNorm", {(*centring)[x_]}, attrs);
    return r.add("rmsNorm", {y}, attrs);
  }

 private:
  Pattern x_ = any();
  Pattern mean_ = op("reduceMean", x_).with("keepDims", true);
  Pattern centred_ = x_ - mean_;
};

/// Makes `parameter` input `slot` of the norm, which has none there or after.
ValueId with_parameter(Rewriter& r, const Node& norm, size_t slot, ValueId parameter) {
  if (norm.inputs.size() > slot || !broadcasts_into(r.shape(parameter), r.shape(norm.output())))
    return kNoValue;
  std::vector<ValueId> inputs = norm.inputs;
  inputs.resize(slot, kNoValue);
  inputs.push_back(parameter);
  return r.add(norm.op->name, inputs, norm.attrs);
}

}  // namespace

WEFT_FUSION(norms) {
  const NormFinder norm_of;
  const Pattern y = of_type(kFloatTypes, any());
  const Pattern deviation = any();
  const Pattern parameter = constant();
  const Pattern layer_norm = op("layerNorm");
  const Pattern norm = layer_norm | op("rmsNorm");
  return {
      {sole(norm) * parameter,
       [=](Rewriter& r, const Match& m) { return with_parameter(r, m.node(norm), 1, m[parameter]); }},
      {sole(layer_norm) + parameter,
       [=](Rewriter& r, const Match& m) { return with_parameter(r, m.node(layer_norm), 2, m[parameter]); }},
      {y / deviation,
       [=](Rewriter& r, const Match& m) { return norm_of(r, m[y], base_of(r, m[deviation], 0.5)); }},
      {y * deviation,
       [=](Rewriter& r, const Match& m) { return norm_of(r, m[y], base_of(r, m[deviation], -0.5)); }},
  };
}

}  // namespace weft::fusions
