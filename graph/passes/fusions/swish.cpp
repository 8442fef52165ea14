#include <cmath>

#include "graph/passes/fusions/fusion.h"

namespace weft::fusions {

WEFT_FUSION(swish) {
  const Pattern x = any();
  const Pattern ramp = op("hardSigmoid", x).with("beta", 0.5).where([](const Rewriter& r, ValueId value) {
    const Attribute& slope = r.producer(value)->attrs.at("alpha");
    return std::abs(slope.as_float() - 1.0 / 6) < 1e-7;  // Files hold it as a float32.
  });
  return {{x * sole(op("sigmoid", x)), [=](Rewriter& r, const Match& m) { return r.add("silu", {m[x]}); }},
          {x * sole(ramp), [=](Rewriter& r, const Match& m) { return r.add("hardSwish", {m[x]}); }}};
}

}  // namespace weft::fusions
