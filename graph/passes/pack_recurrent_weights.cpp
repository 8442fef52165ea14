#include "graph/passes/recurrent.h"
#include "graph/rewriter.h"
#include "ops/recurrent/layer.h"
#include "ops/simd/floats.h"

namespace weft {
namespace {

bool can_pack(const Rewriter& r, const Node& node) {
  return (node.is("lstm") || node.is("gru") || node.is("rnn")) && node.on_cpu() &&
         r.dtype(node.output()) == DType::kFloat32 &&
         r.constant_of(node.input(recurrent::kWeights)) != nullptr &&
         r.constant_of(node.input(recurrent::kRecurrentWeights)) != nullptr;
}

}  // namespace

void pack_recurrent_weights(Graph& graph, const PassOptions& options) {
  rewrite(graph, [&](Rewriter& r, const Node& node) {
    if (!can_pack(r, node)) return;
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
  });
}

}  // namespace weft
