#include "graph/passes/quantized/passes.h"
#include "graph/pattern.h"

namespace weft {
namespace {

/// A float32 holds every integer up to 2²⁴, and so any sum of this many products of 255 by 255.
constexpr int64_t kMostTaps = 258;

ValueId centred(Rewriter& r, ValueId value, ValueId zero_point, const Ints& zero_point_shape) {
  const ValueId floats = r.cast(value, DType::kFloat32);
  if (zero_point == kNoValue) return floats;
  return r.add("sub", {floats, r.add("reshape", {r.cast(zero_point, DType::kFloat32)},
                                     {{"shape", zero_point_shape}})});
}

ValueId convolve_as_floats(Rewriter& r, const Match& m) {
  const Node& node = m.node();
  const int rank = r.rank(node.output());
  const Shape weights = to_shape(r.shape(node.input(1)));
  const bool depthwise = weights[1] == 1 && weights[0] == node.attrs.get_int("groups");
  if (!depthwise || element_count(weights.slice(2, rank)) > kMostTaps) return kNoValue;
  Ints per_output(rank, 1);
  per_output[0] = -1;
  const ValueId x = centred(r, node.input(0), node.input(2), {});
  const ValueId w = centred(r, node.input(1), node.input(3), per_output);
  return r.cast(r.add("conv", {x, w}, node.attrs), DType::kInt32);
}

}  // namespace

void widen_depthwise_integers(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  rewrite(graph, {{on_cpu(op("convInteger")), convolve_as_floats}});
}

}  // namespace weft
