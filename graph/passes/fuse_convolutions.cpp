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
  std::string_view op;
  std::vector<ValueId> inputs;
  Attributes attrs;
  ValueId result;

  void set_input(Input index, ValueId value) {
    if (inputs.size() <= index) inputs.resize(index + 1, kNoValue);
    inputs[index] = value;
  }
};

bool has_method(const Node& conv, ConvMethod method) {
  return conv.attrs.get_string("method") == method_name(method);
}

bool all_equal(const Attributes& attrs, std::string_view name, int64_t value) {
  if (!attrs.has(name)) return true;
  const std::span<const int64_t> values = attrs.get_ints(name);
  return std::count(values.begin(), values.end(), value) == std::ssize(values);
}

bool is_pointwise(const Node* conv) {
  if (conv == nullptr || !conv->on_cpu()) return false;
  const std::span<const int64_t> weights = conv->attrs.get_ints("weightShape");
  return has_method(*conv, ConvMethod::kDirect) && conv->attrs.get_int("groups") == 1 &&
         weights.size() == 4 && weights[2] == 1 && weights[3] == 1 && all_equal(conv->attrs, "strides", 1) &&
         all_equal(conv->attrs, "pads", 0) && conv->input(kResidual) == kNoValue;
}

void take_in_residual(const Rewriter& r, Fusion& fusion) {
  const Node* sum = r.sole_user(fusion.result, "add");
  if (sum == nullptr || !sum->on_cpu()) return;
  const ValueId addend = sum->input(sum->input(0) == fusion.result ? 1 : 0);
  if (!r.type(addend).ranked || r.shape(addend) != r.shape(fusion.result)) return;
  fusion.set_input(kResidual, addend);
  fusion.result = sum->output();
}

void take_in_activation(const Rewriter& r, Fusion& fusion, std::string_view attribute = "activation") {
  const auto activated = activation_after(r, fusion.result);
  if (!activated) return;
  fusion.attrs.set(attribute, activation_attr(activated->activation));
  fusion.result = activated->result;
}

/// The expansion was visited earlier, so it already has its activation.
void take_in_expansion(const Rewriter& r, Fusion& fusion) {
  const Node* expansion = r.fusable_producer(fusion.inputs[kX], "packedConv");
  if (!is_pointwise(expansion)) return;
  fusion.op = "depthwiseBlock";
  fusion.set_input(kX, expansion->input(kX));
  fusion.set_input(kExpansion, expansion->input(kPacked));
  fusion.set_input(kExpansionBias, expansion->input(kBias));
  fusion.attrs.set("expansionShape", expansion->attrs.at("weightShape"));
  if (const Attribute* activation = expansion->attrs.find("activation"))
    fusion.attrs.set("expansionActivation", *activation);
}

void take_in_projection(const Rewriter& r, Fusion& fusion) {
  const Node* projection = r.sole_user(fusion.result, "packedConv");
  if (!is_pointwise(projection)) return;
  fusion.op = "depthwiseBlock";
  fusion.set_input(kProjection, projection->input(kPacked));
  fusion.set_input(kProjectionBias, projection->input(kBias));
  fusion.attrs.set("projectionShape", projection->attrs.at("weightShape"));
  fusion.result = projection->output();
  take_in_residual(r, fusion);
  take_in_activation(r, fusion, "projectionActivation");
}

void fuse(Rewriter& r, const Node& node) {
  const bool convolves = node.is("packedConv");
  if (!convolves && !node.is("overlapAdd") && !node.is("scaleChannels")) return;
  const bool depthwise = convolves && has_method(node, ConvMethod::kDepthwise);
  Fusion fusion{node.op->name, node.inputs, node.attrs, node.output()};
  if (convolves && !depthwise) take_in_residual(r, fusion);
  take_in_activation(r, fusion);
  if (depthwise) {
    take_in_expansion(r, fusion);
    take_in_projection(r, fusion);
  }
  if (fusion.result != node.output() || !node.is(fusion.op))
    r.replace(fusion.result, r.add(fusion.op, fusion.inputs, fusion.attrs));
}

}  // namespace

void fuse_convolutions(Graph& graph, const PassOptions& /*options*/) { rewrite(graph, &fuse); }

}  // namespace weft
