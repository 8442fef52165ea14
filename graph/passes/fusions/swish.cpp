#include <cmath>

#include "graph/passes/fusions/fusion.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::fusions {

WEFT_FUSION(swish) {
  // Files hold it as a float32.
  const auto is_sixth = [](double value) { return std::abs(value - 1.0 / 6) < 1e-7; };
  const Pattern x = any();
  const Pattern ramp = op("hardSigmoid", x).with("beta", 0.5).where([=](const Rewriter& r, ValueId value) {
    return is_sixth(r.producer(value)->attrs.at("alpha").as_float());
  });
  const Pattern six = number(6);
  const Pattern relu6 = sole(op("clip", sole(x + number(3)), number(0), number(6)));
  const Pattern sixth =
      any().where([=](const Rewriter& r, ValueId value) { return is_sixth(r.number_of(value).value_or(0)); });
  const Pattern scaled = sole(relu6 / six | relu6 * sixth);
  const auto hard_swish = [=](Rewriter& r, const Match& m) {
    const bool keeps_type = kFloatTypes.contains(r.dtype(m.value())) && r.rank(m[x]) == r.rank(m.value());
    return keeps_type ? r.add("hardSwish", {m[x]}) : kNoValue;
  };
  return {{x * sole(op("sigmoid", x)), [=](Rewriter& r, const Match& m) { return r.add("silu", {m[x]}); }},
          {x * (sole(ramp) | scaled) | sole(x * relu6) / six | sole(x * relu6) * sixth, hard_swish}};
}

}  // namespace weft::fusions
