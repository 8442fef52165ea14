#include "graph/passes/fuse_gpu_sums.h"

#include "graph/passes/activations.h"
#include "ops/conv/activation_attr.h"
#include "ops/core/registry.h"

namespace weft {
namespace {

bool has_bias(const Node& node) {
  return (node.is("conv") || node.is("convTranspose")) && node.input(2) != kNoValue;
}

// cuDNN adds no bias, so that is a term like any other.
std::vector<ValueId> without_bias(Rewriter& r, const Node& conv, const Node& reader) {
  Ints per_channel(r.rank(conv.output()) - 1, 1);
  per_channel[0] = -1;
  r.set_origin(conv.name, conv.device);
  std::vector terms{r.add(conv.op->name, {conv.input(0), conv.input(1)}, conv.attrs),
                    r.add("reshape", {conv.input(2)}, {{"shape", per_channel}})};
  r.set_origin(reader.name, reader.device);
  return terms;
}

// The terms of a value that only `reader` needs, if it is a sum of at most so many; else none.
std::vector<ValueId> terms_of(Rewriter& r, ValueId value, const Node& reader, size_t most) {
  const Node* producer = r.fusable_producer(value);
  if (producer == nullptr) return {};
  if (has_bias(*producer)) return without_bias(r, *producer, reader);
  const bool is_sum =
      producer->is("add") || (producer->is("activatedSum") && !producer->attrs.has("activation"));
  return is_sum && producer->inputs.size() <= most ? producer->inputs : std::vector<ValueId>();
}

void fuse_sum(Rewriter& r, const Node& node) {
  if (node.on_cpu() || !get_op("activatedSum").types[kT].contains(r.dtype(node.output()))) return;
  if (const std::optional<simd::Activation> activation = as_activation(r, node)) {
    const std::vector<ValueId> terms = terms_of(r, node.input(0), node, 3);
    if (!terms.empty())
      r.replace(node.output(), r.add("activatedSum", terms, {{"activation", activation_attr(*activation)}}));
    return;
  }
  for (int side = 0; node.is("add") && side < 2; ++side) {
    std::vector<ValueId> terms = terms_of(r, node.input(side), node, 2);
    if (terms.empty()) continue;
    terms.push_back(node.input(1 - side));
    return r.replace(node.output(), r.add("activatedSum", terms));
  }
}

}  // namespace

void fuse_gpu_sums(Graph& graph, const PassOptions& /*options*/) { rewrite(graph, &fuse_sum); }

}  // namespace weft
