// What would fuse is found by trying it, on a copy of the graph that has no round trips.
#include <algorithm>
#include <string>

#include "graph/passes/quantized/passes.h"
#include "graph/pattern.h"
#include "ops/core/registry.h"
#include "ops/quant/per_tensor.h"

namespace weft {
namespace {

constexpr int kNoFusion = -1;

class RoundTrip {
 public:
  /// `is_wanted` is shown the value before the round trip and the one after it.
  Rule removal(std::function<bool(const Rewriter&, ValueId before, ValueId after)> is_wanted) const {
    return {pattern::op("dequantize", quantize_, pattern::number()),
            [this, is_wanted = std::move(is_wanted)](Rewriter& r, const Match& m) {
              return only_rounds(r, m) && is_wanted(r, m[x_], m.value()) ? m[x_] : kNoValue;
            }};
  }

 private:
  bool only_rounds(const Rewriter& r, const Match& m) const {
    const Node& there = m.node(quantize_);
    const auto zero_point = [&](const Node& node) {
      return node.input(2) == kNoValue ? 0 : r.number_of(node.input(2));
    };
    // A quantiser drops a relu where the range starts at 0, so on bare scores the clipping may be the point.
    const Node* next = r.sole_user(m.value());
    const bool may_be_relu = zero_point(there) == (r.dtype(there.output()) == DType::kInt8 ? -128 : 0) &&
                             match(r, product_, m[x_]) && next != nullptr &&
                             match(r, softmax_, next->output());
    return !may_be_relu && r.dtype(m[x_]) == r.dtype(m.value()) &&
           r.number_of(there.input(1)) == r.number_of(m.node().input(1)) && zero_point(there).has_value() &&
           zero_point(there) == zero_point(m.node());
  }

  Pattern x_ = pattern::any();
  Pattern quantize_ = pattern::of_type(kByteTypes, pattern::op("quantize", x_, pattern::number()));
  Pattern product_ = pattern::op("matmul");
  Pattern softmax_ = pattern::op("softmax");
};

/// For each node, the fusion that would take it in. Pointwise ones do not count: a table serves them, round
/// trips and all.
std::vector<int> fusions_without_round_trips(Graph graph, FunctionRef<void(Graph&)> fuse) {
  std::vector<int> fusions(graph.nodes.size(), kNoFusion);
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    graph.nodes[id].name = str(id);
    graph.nodes[id].fused_from.clear();
  }
  rewrite(graph, {RoundTrip().removal(
                     [](const Rewriter& /*r*/, ValueId /*before*/, ValueId /*after*/) { return true; })});
  fuse(graph);
  for (const Node& node : graph.nodes) {
    if (node.op->pointwise || node.op->view != nullptr || node.fused_from.empty()) continue;
    const int own = std::stoi(node.name);
    fusions[own] = own;
    for (const std::string& name : node.fused_from) fusions[std::stoi(name)] = own;
  }
  return fusions;
}

}  // namespace

bool drop_inner_round_trips(Graph& graph, FunctionRef<void(Graph&)> fuse) {
  if (std::ranges::count(graph.nodes, &get_op("quantize"), &Node::op) == 0) return false;
  const std::vector<int> fusions = fusions_without_round_trips(graph, fuse);
  const auto fusion_of = [&](ValueId value) {
    return graph.values[value].producer != kNoNode ? fusions[graph.values[value].producer] : kNoFusion;
  };
  return rewrite(graph, {RoundTrip().removal([&](const Rewriter& r, ValueId before, ValueId after) {
                   const auto is_inside = [&](const Node* user) {
                     return fusion_of(user->output()) == fusion_of(before);
                   };
                   return fusion_of(before) != kNoFusion && !r.is_graph_output(after) &&
                          std::ranges::all_of(r.users(after), is_inside);
                 })});
}

}  // namespace weft
