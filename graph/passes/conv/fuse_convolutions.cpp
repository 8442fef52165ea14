#include "graph/passes/conv/passes.h"
#include "graph/pattern.h"
#include "ops/conv/layout.h"
#include "ops/conv/packed_conv.h"

namespace weft {
namespace {

using namespace packed_conv;

bool is_1x1(const Rewriter& r, ValueId conv) {
  return r.producer(conv)->input(kGate) == kNoValue && is_plain_1x1(r.producer(conv)->attrs);
}

/// What lies between the convolutions of a block has no place in memory, by which to find an operand's.
bool has_no_epilogue_inputs(const Rewriter& r, ValueId value) {
  const Node& node = *r.producer(value);
  return std::ssize(node.inputs) <= node.op->residual_input();
}

void copy_epilogue(Attributes& attrs, const Node& from, std::string_view name) {
  if (const Attribute* epilogue = from.attrs.find(kEpilogue)) attrs.set(name, *epilogue);
}

/// The inputs of a block: the own ones of `depthwise`, and then those of the epilogue of `last`.
std::vector<ValueId> block_inputs(const Node& depthwise, const Node& last) {
  std::vector<ValueId> inputs = depthwise.inputs;
  inputs.resize(depthwise.op->residual_input(), kNoValue);
  inputs.resize(kBlockInputs, kNoValue);
  inputs.insert(inputs.end(),
                last.inputs.begin() + std::min<int64_t>(std::ssize(last.inputs), last.op->residual_input()),
                last.inputs.end());
  return inputs;
}

ValueId with_expansion(Rewriter& r, const Node& expansion, const Node& depthwise) {
  std::vector<ValueId> inputs = block_inputs(depthwise, depthwise);
  inputs[kX] = expansion.input(kX);
  inputs[kExpansion] = expansion.input(kPacked);
  inputs[kExpansionBias] = expansion.input(kBias);
  Attributes attrs = depthwise.attrs;
  copy_epilogue(attrs.set("expansionShape", expansion.attrs.at("weightShape")), expansion,
                "expansionEpilogue");
  return r.add("depthwiseBlock", inputs, attrs);
}

ValueId with_projection(Rewriter& r, const Node& depthwise, const Node& projection) {
  if (depthwise.input(kProjection) != kNoValue) return kNoValue;
  std::vector<ValueId> inputs = block_inputs(depthwise, projection);
  inputs[kProjection] = projection.input(kPacked);
  inputs[kProjectionBias] = projection.input(kBias);
  Attributes attrs = depthwise.attrs;
  attrs.set("projectionShape", projection.attrs.at("weightShape")).erase(kEpilogue);
  copy_epilogue(attrs, depthwise, "depthwiseEpilogue");
  copy_epilogue(attrs, projection, kEpilogue);
  r.set_origin(depthwise.name, depthwise.device);
  return r.add("depthwiseBlock", inputs, attrs);
}

}  // namespace

void fuse_gates(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  const Pattern images = any();
  const Pattern gate = any();
  const auto take_gate = [&](Rewriter& r, const Match& m) {
    const Node& conv = m.node();
    const Dims& dims = r.shape(conv.input(kX));
    if (r.shape(m[images]) != dims || r.shape(m[gate]) != Dims{dims[0], 1, 1, dims[3]}) return kNoValue;
    return r.add("packedConv", {m[images], conv.input(kPacked), conv.input(kBias), m[gate]}, conv.attrs);
  };
  rewrite(graph, {{op("packedConv", sole(images * gate)).where(is_1x1), take_gate}});
}

void fuse_depthwise_blocks(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  const Pattern expansion = sole(op("packedConv").where(is_1x1).where(has_no_epilogue_inputs));
  const Pattern depthwise = sole(
      (op("packedConv").with("method", "depthwise") | op("depthwiseBlock")).where(has_no_epilogue_inputs));
  rewrite(graph,
          {{op("packedConv", expansion).with("method", "depthwise"),
            [&](Rewriter& r, const Match& m) { return with_expansion(r, m.node(expansion), m.node()); }},
           {op("packedConv", depthwise).where(is_1x1),
            [&](Rewriter& r, const Match& m) { return with_projection(r, m.node(depthwise), m.node()); }}});
}

void split_gpu_biases(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  const Pattern bias = any();
  const auto split = [&](Rewriter& r, const Match& m) {
    const Node& conv = m.node();
    const Node* next = conv.on_cpu() ? nullptr : r.sole_user(m.value());
    if (next == nullptr || next->device != conv.device || next->op->element_loop == nullptr) return kNoValue;
    const int rank = r.rank(m.value());
    Ints per_channel(rank - channel_axis(layout_of(conv.attrs), rank), 1);
    per_channel[0] = -1;
    const ValueId sums = r.add(conv.op->name, {conv.input(0), conv.input(1)}, conv.attrs);
    return r.add("add", {sums, r.add("reshape", {m[bias]}, {{"shape", per_channel}})});
  };
  rewrite(graph, {{op("conv", any(), any(), bias) | op("convTranspose", any(), any(), bias), split}});
}

}  // namespace weft
