#include "graph/passes/arithmetic.h"
#include "graph/passes/pointwise/passes.h"
#include "graph/pattern.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

bool sums_last_axis(const Rewriter& r, ValueId sum) {
  const Node& node = *r.producer(sum);
  if (!node.attrs.has("axes") || node.attrs.get_ints("axes").size() != 1) return false;
  const int64_t axis = node.attrs.get_ints("axes")[0];
  return axis == -1 || axis == r.rank(node.input(0)) - 1;
}

}  // namespace

void expand_power_spectra(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  const Pattern z = of_type(kComplexTypes, any());
  // re² + im², if `squares` are those of what matches `base`.
  const auto power_of = [&](Rewriter& r, ValueId squares, const Pattern& base) {
    const std::optional<WithNumber> power = as_power(r, r.producer(squares));
    const std::optional<Match> found =
        power && power->number == 2 ? match(r, base, power->value) : std::nullopt;
    if (!found) return kNoValue;
    const auto squared = [&](std::string_view part) { return r.add("square", {r.add(part, {(*found)[z]})}); };
    return r.add("add", {squared("real"), squared("imag")});
  };
  const Pattern pairs = op("asReal", z);
  const Pattern magnitudes = op("abs", z);
  const Pattern terms = sole(any());
  const auto sum_of_pairs = [&](Rewriter& r, const Match& m) {
    const ValueId power = power_of(r, m[terms], pairs);
    return power != kNoValue && m.node().attrs.get_bool("keepDims")
               ? r.add("unsqueeze", {power}, {{"axes", Ints{-1}}})
               : power;
  };
  rewrite(graph, {{on_cpu(op("reduceSum", terms).where(sums_last_axis)), sum_of_pairs},
                  {on_cpu(op_that(&OpDef::pointwise)),
                   [&](Rewriter& r, const Match& m) { return power_of(r, m.value(), magnitudes); }}});
}

}  // namespace weft
