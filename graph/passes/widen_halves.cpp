#include <algorithm>
#include <unordered_map>

#include "graph/passes/generic.h"
#include "graph/rewriter.h"
#include "ops/core/type_lists.h"

namespace weft {

// Every result is rounded back to its half type, as the graph says: values that overflow or tie there still
// do.
void widen_halves(Graph& graph, const PassOptions& /*options*/) {
  std::unordered_map<ValueId, ValueId> widened;
  rewrite(graph, [&](Rewriter& r, const Node& node) {
    const auto is_half = [&](ValueId value) {
      return value != kNoValue && kHalfTypes.contains(r.dtype(value));
    };
    if (!node.op->widens_halves || !node.on_cpu() ||
        std::none_of(node.inputs.begin(), node.inputs.end(), is_half))
      return;
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) {
      if (!is_half(input)) continue;
      ValueId& wide = widened.try_emplace(input, kNoValue).first->second;
      if (r.producer(wide) == nullptr) wide = r.cast(input, DType::kFloat32);
      input = wide;
    }
    const auto outputs =
        r.add_multi(node.op->name, inputs, node.attrs, static_cast<int>(node.outputs.size()));
    for (size_t i = 0; i < outputs.size(); ++i)
      r.replace(node.outputs[i], r.cast(outputs[i], r.dtype(node.outputs[i])));
  });
}

}  // namespace weft
