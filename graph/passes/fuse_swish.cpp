#include <cmath>

#include "graph/passes/convolutional.h"

namespace weft {
namespace {

/// The op that multiplies a value by this function of itself, or "".
std::string_view gated_by(const Node& gate) {
  if (gate.is("sigmoid")) return "silu";
  // Files hold the slope as a float32.
  const bool is_standard = gate.is("hardSigmoid") &&
                           std::abs(gate.attrs.get_float("alpha") - 1.0 / 6) < 1e-7 &&
                           gate.attrs.get_float("beta") == 0.5;
  return is_standard ? "hardSwish" : "";
}

}  // namespace

void fuse_swish(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    if (!node.is("mul")) return;
    for (const int side : {0, 1}) {
      const ValueId x = node.input(side);
      const Node* gate = r.fusable_producer(node.input(1 - side));
      if (gate == nullptr || gate->input(0) != x || gated_by(*gate).empty()) continue;
      return r.replace(node.output(), r.add(gated_by(*gate), {x}));
    }
  });
}

}  // namespace weft
