// ONNX has no complex numbers, and holds them as pairs along a last axis. This keeps them complex for as long
// as no view parts a pair.
#include "graph/inference.h"
#include "graph/passes/fusions/fusion.h"

namespace weft::fusions {
namespace {

/// The attributes that make the view act on the complex tensor.
Attributes without_pair_axis(const Rewriter& r, const Node& view) {
  const int rank = r.rank(view.input(0));
  if (!view.op->named_axes.attribute.empty())
    return with_axes_moved(*view.op, view.attrs, rank, [](int axis) { return axis; });
  Ints order(rank - 1);
  for (int axis = 0; axis < rank - 1; ++axis) order[follow_axis(r.graph(), view, 0, axis).output_axis] = axis;
  return {{"perm", order}};
}

}  // namespace

WEFT_FUSION(complex_pairs) {
  const Pattern z = any();
  const Pattern pairs = op("asReal", z);
  const auto view_as_complex = [=](Rewriter& r, const Match& m) {
    const int last = r.rank(m[pairs]) - 1;
    const AxisFlow flow = follow_axis(r.graph(), m.node(), 0, last);
    if (!flow.elementwise || flow.output_axis != last) return kNoValue;
    return r.add("asReal", {r.add(m.node().op->name, {m[z]}, without_pair_axis(r, m.node()))});
  };
  return {{op("asComplex", pairs), [=](Rewriter& /*r*/, const Match& m) { return m[z]; }},
          {op("slice", sole(pairs)) | op("transpose", sole(pairs)), view_as_complex}};
}

}  // namespace weft::fusions
