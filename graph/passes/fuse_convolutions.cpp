#include <algorithm>

#include "graph/passes/activations.h"
#include "graph/passes/convolutional.h"
#include "ops/conv/activation_attr.h"
#include "ops/conv/filters.h"
#include "ops/conv/packed_conv.h"

namespace weft {
namespace {

using namespace packed_conv;

/// A node, as it grows by taking in its neighbours.
struct Fusion {
  std::vector<ValueId> inputs;
  Attributes attrs;
  ValueId result;
  bool changed = false;
};

bool has_method(const Node& conv, ConvMethod method) {
  return conv.attrs.get_string("method") == method_name(method);
}

bool all_equal(const Attributes& attrs, std::string_view name, int64_t value) {
  if (!attrs.has(name)) return true;
  const std::span<const int64_t> values = attrs.get_ints(name);
  return std::count(values.begin(), values.end(), value) == std::ssize(values);
}

bool can_expand(const Node& conv) {
  const std::span<const int64_t> weights = conv.attrs.get_ints("weightShape");
  return has_method(conv, ConvMethod::kDirect) && conv.attrs.get_int("groups") == 1 && weights.size() == 4 &&
         weights[2] == 1 && weights[3] == 1 && all_equal(conv.attrs, "strides", 1) &&
         all_equal(conv.attrs, "pads", 0) && conv.input(kResidual) == kNoValue;
}

void take_in_expansion(const Rewriter& r, Fusion& fusion) {
  const Node* expansion = r.fusable_producer(fusion.inputs[kX], "packedConv");
  if (expansion == nullptr || !can_expand(*expansion)) return;
  fusion.inputs[kX] = expansion->input(kX);
  fusion.inputs[kExpansion] = expansion->input(kPacked);
  fusion.inputs[kExpansionBias] = expansion->input(kBias);
  fusion.attrs.set("expansionInputs", expansion->attrs.get_ints("weightShape")[1]);
  if (const Attribute* activation = expansion->attrs.find("activation"))
    fusion.attrs.set("expansionActivation", *activation);
  fusion.changed = true;
}

void take_in_residual(const Rewriter& r, Fusion& fusion) {
  const Node* sum = r.sole_user(fusion.result, "add");
  if (sum == nullptr || !sum->on_cpu()) return;
  const ValueId addend = sum->input(sum->input(0) == fusion.result ? 1 : 0);
  if (!r.type(addend).ranked || r.shape(addend) != r.shape(fusion.result)) return;
  fusion.inputs[kResidual] = addend;
  fusion.result = sum->output();
  fusion.changed = true;
}

void take_in_activation(const Rewriter& r, Fusion& fusion) {
  const auto activated = activation_after(r, fusion.result);
  if (!activated) return;
  fusion.attrs.set("activation", activation_attr(activated->activation));
  fusion.result = activated->result;
  fusion.changed = true;
}

void fuse(Rewriter& r, const Node& node) {
  const bool convolves = node.is("packedConv");
  if (!convolves && !node.is("overlapAdd") && !node.is("scaleChannels")) return;
  Fusion fusion{node.inputs, node.attrs, node.output()};
  if (convolves) {
    fusion.inputs.resize(kInputCount, kNoValue);
    (has_method(node, ConvMethod::kDepthwise) ? take_in_expansion : take_in_residual)(r, fusion);
  }
  take_in_activation(r, fusion);
  if (fusion.changed) r.replace(fusion.result, r.add(node.op->name, fusion.inputs, fusion.attrs));
}

}  // namespace

void fuse_convolutions(Graph& graph, const PassOptions& /*options*/) { rewrite(graph, fuse); }

}  // namespace weft
