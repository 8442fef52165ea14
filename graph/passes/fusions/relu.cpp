// PyTorch writes clamp(min=0) as a clip. As a relu, it pairs with the op before it.
#include <cmath>

#include "graph/passes/fusions/fusion.h"

namespace weft::fusions {

WEFT_FUSION(relu) {
  const Pattern x = of_type({DType::kFloat32}, any());
  const Pattern zero = number(0).where([](const Rewriter& r, ValueId value) {
    return r.rank(value) == 0 && !std::signbit(r.number_of(value).value_or(0));
  });
  const Pattern floored = op("clip", x, zero).where([](const Rewriter& r, ValueId value) {
    return r.producer(value)->input(2) == kNoValue;
  });
  return {{floored, [=](Rewriter& r, const Match& m) { return r.add("relu", {m[x]}); }}};
}

}  // namespace weft::fusions
