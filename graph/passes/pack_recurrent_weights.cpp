#include "graph/passes/recurrent.h"
#include "graph/pattern.h"
#include "ops/recurrent/layer.h"
#include "ops/simd/floats.h"

namespace weft {

void pack_recurrent_weights(Graph& graph, const PassOptions& options) {
  using namespace pattern;
  const auto layer = [](std::string_view cell) { return op(cell, any(), constant(), constant()); };
  const auto pack = [&](Rewriter& r, const Match& m) {
    const Node& node = m.node();
    const int gates = recurrent::Layer(*node.op, node.attrs).gates;
    std::vector<ValueId> inputs = node.inputs;
    for (const int index : {recurrent::kWeights, recurrent::kRecurrentWeights}) {
      const Tensor& weights = *r.constant_of(inputs[index]);
      const Tensor packed =
          Tensor::allocate(weights.dtype(), recurrent::packed_gates_shape(weights.shape(), gates));
      recurrent::pack_gates(weights, gates, packed, *options.workers);
      simd::flush_subnormals(packed.data<float>(), packed.size());
      weights.release_pages();
      inputs[index] = r.constant(packed);
    }
    const auto outputs =
        r.add_multi("packedRecurrent", inputs, Attributes(node.attrs).set("cell", node.op->name),
                    static_cast<int>(node.outputs.size()));
    for (size_t i = 0; i < outputs.size(); ++i) r.replace(node.outputs[i], outputs[i]);
    return m.value();
  };
  rewrite(graph, {{on_cpu(of_type({DType::kFloat32}, layer("lstm") | layer("gru") | layer("rnn"))), pack}});
}

}  // namespace weft
