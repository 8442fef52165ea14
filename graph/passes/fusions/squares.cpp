// Exporters write a square as a power, or as a product. As one op of one input, it pairs with its neighbours.
#include "graph/passes/fusions/fusion.h"

namespace weft::fusions {

WEFT_FUSION(squares) {
  const Pattern x = of_type({DType::kFloat32}, any());
  const Pattern two = number(2).where([](const Rewriter& r, ValueId value) { return r.rank(value) == 0; });
  return {{op("pow", x, two) | x * x, [=](Rewriter& r, const Match& m) { return r.add("square", {m[x]}); }}};
}

}  // namespace weft::fusions
