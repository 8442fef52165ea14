// Takes the rows of a table before they are widened, so that the table stays as narrow as the file has it.
#include "graph/passes/fusions/fusion.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::fusions {
namespace {

ValueId gather_codes(Rewriter& r, const Node& gather, const Node& dequantize) {
  const Shape table = to_shape(r.shape(gather.input(0)));
  const int axis = normalize_axis(gather.attrs.get_int("axis"), table.size());
  const bool in_blocks = dequantize.attrs.get_int("blockSize") > 0;
  // The indices become one axis, so that the others keep their places.
  const ValueId indices = r.add("reshape", {gather.input(1)}, {{"shape", Ints{-1}}});
  std::vector<ValueId> inputs = dequantize.inputs;
  inputs[0] = r.add("gather", {inputs[0], indices}, {{"axis", axis}});
  for (ValueId& parameter : std::span(inputs).subspan(1)) {
    if (parameter == kNoValue || product(r.shape(parameter)) == 1) continue;
    const bool along = normalize_axis(dequantize.attrs.get_int("axis"), table.size()) == axis;
    if (in_blocks && along) return kNoValue;
    if (in_blocks || along)
      parameter = r.add("gather", {parameter, indices}, {{"axis", in_blocks ? axis : 0}});
  }
  const ValueId shape =
      r.add("concat",
            {r.ints({table.begin(), table.begin() + axis}), r.add("shapeOf", {gather.input(1)}),
             r.ints({table.begin() + axis + 1, table.end()})},
            {{"axis", 0}});
  return r.add("reshape", {r.add("dequantize", inputs, dequantize.attrs)}, {{"shape", Fed{shape}}});
}

}  // namespace

WEFT_FUSION(narrow_gather) {
  const Pattern halves = of_type(kHalfTypes, constant());
  const Pattern dequantized = op("dequantize", constant());
  return {{op("gather", of_type({DType::kFloat32}, op("cast", halves))),
           [=](Rewriter& r, const Match& m) {
             return r.cast(r.add("gather", {m[halves], m.node().input(1)}, m.node().attrs), DType::kFloat32);
           }},
          {op("gather", dequantized),
           [=](Rewriter& r, const Match& m) { return gather_codes(r, m.node(), m.node(dequantized)); }}};
}

}  // namespace weft::fusions
