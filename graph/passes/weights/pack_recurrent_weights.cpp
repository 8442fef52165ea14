#include "graph/passes/weights/pack_recurrent_weights.h"
#include "graph/passes/weights/weights.h"
#include "graph/pattern.h"
#include "ops/blas/packed_gemm.h"
#include "ops/recurrent/layer.h"

namespace weft {
namespace {

/// Of weights [directions, gates · hidden, depth].
constexpr int kDepthAxis = 2;

Tensor pack_gates(const WeightPacker& packer, const Shape& weights, int gates, Workers& workers) {
  const int64_t hidden = weights[1] / gates;
  Tensor packed = Tensor::allocate(DType::kUInt8, {weights[0] * gates, packer.layout().bytes(hidden)});
  for (int64_t gate = 0; gate < packed.dim(0); ++gate)
    packer.pack(gate / gates, gate % gates * hidden, hidden, packed.bytes() + gate * packed.dim(1), workers);
  packer.release_pages();
  return packed;
}

ValueId pack_layer(Rewriter& r, const Node& node, Workers& workers) {
  const std::optional<Weights> of_input = Weights::find(r, node.input(recurrent::kWeights));
  const std::optional<Weights> of_state = Weights::find(r, node.input(recurrent::kRecurrentWeights));
  r.shape(node.output());  // Until that is known, the weights are not checked.
  if (!of_input || !of_state || !of_input->can_pack(kDepthAxis) || !of_state->can_pack(kDepthAxis))
    return kNoValue;
  std::vector<ValueId> inputs = node.inputs;
  Attributes attrs = node.attrs;
  const auto pack = [&](recurrent::Input input, const Weights& weights) {
    const WeightPacker packer(weights, kDepthAxis, 1);
    attrs.set(recurrent::format_attribute(input), to_attribute(packer.layout()));
    inputs[input] =
        r.constant(pack_gates(packer, weights.shape, recurrent::Layer(*node.op, node.attrs).gates, workers));
  };
  pack(recurrent::kWeights, *of_input);
  pack(recurrent::kRecurrentWeights, *of_state);
  const auto outputs = r.add_multi("packedRecurrent", inputs, attrs.set("cell", node.op->name),
                                   static_cast<int>(node.outputs.size()));
  for (size_t i = 0; i < outputs.size(); ++i) r.replace(node.outputs[i], outputs[i]);
  return node.output();
}

}  // namespace

void pack_recurrent_weights(Graph& graph, const PassOptions& options) {
  using namespace pattern;
  rewrite(graph, {{on_cpu(of_type({DType::kFloat32}, op("lstm") | op("gru") | op("rnn"))),
                   [&](Rewriter& r, const Match& m) { return pack_layer(r, m.node(), *options.workers); }}});
}

}  // namespace weft
