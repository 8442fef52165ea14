#include "graph/passes/activations.h"
#include "graph/passes/arithmetic.h"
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

bool stands_alone(const Node* conv) {
  return conv != nullptr && conv->on_cpu() && conv->input(kResidual) == kNoValue &&
         conv->input(kGate) == kNoValue;
}

bool is_pointwise(const Node* conv) { return stands_alone(conv) && is_plain_pointwise(conv->attrs); }

/// Squeeze-and-excitation ends in a product of the images with a factor for each image and channel.
void take_in_gate(const Rewriter& r, Fusion& fusion) {
  const Node* product = r.fusable_producer(fusion.inputs[kX], "mul");
  for (int side = 0; product != nullptr && side < 2; ++side) {
    const ValueId images = product->input(side);
    const ValueId gate = product->input(1 - side);
    const Dims& dims = r.shape(product->output());
    if (!r.type(images).ranked || !r.type(gate).ranked || r.shape(images) != dims ||
        r.shape(gate) != Dims{dims[0], 1, 1, dims[3]})
      continue;
    fusion.set_input(kX, images);
    fusion.set_input(kGate, gate);
    return;
  }
}

void take_in_residual(const Rewriter& r, Fusion& fusion) {
  const Node* sum = next_on_cpu(r, fusion.result, "add");
  if (sum == nullptr) return;
  const ValueId addend = other_input(*sum, fusion.result);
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

/// Convolutions whose channels are concatenated write them to their places, one after another.
void join_in_place(Rewriter& r, const Node& concat) {
  const Dims& joined = r.shape(concat.output());
  if (concat.inputs.size() < 2 ||
      normalize_axis(concat.attrs.get_int("axis"), joined.size()) != joined.size() - 1)
    return;
  std::vector<const Node*> parts;
  for (const ValueId part : concat.inputs) {
    parts.push_back(r.fusable_producer(part, "packedConv"));
    if (!stands_alone(parts.back()) || has_method(*parts.back(), ConvMethod::kDepthwise)) return;
  }
  ValueId result = kNoValue;
  int64_t first = 0;
  for (const Node* part : parts) {
    r.set_origin(part->name, part->device);
    result = r.add("joiningConv", {part->input(kX), part->input(kPacked), part->input(kBias), result},
                   Attributes(part->attrs).set("firstChannel", first).set("channels", joined.back().value()));
    first += r.shape(part->output()).back().value();
  }
  r.replace(concat.output(), result);
}

void take_in_neighbours(Rewriter& r, const Node& node) {
  if (node.is("concat")) return join_in_place(r, node);
  const bool convolves = node.is("packedConv");
  if (!convolves && !node.is("overlapAdd") && !node.is("scaleChannels")) return;
  const bool depthwise = convolves && has_method(node, ConvMethod::kDepthwise);
  Fusion fusion{node.op->name, node.inputs, node.attrs, node.output()};
  if (convolves && is_pointwise(&node)) take_in_gate(r, fusion);
  if (convolves && !depthwise) take_in_residual(r, fusion);
  take_in_activation(r, fusion);
  if (depthwise) {
    take_in_expansion(r, fusion);
    take_in_projection(r, fusion);
  }
  if (fusion.result != node.output() || fusion.inputs != node.inputs)
    r.replace(fusion.result, r.add(fusion.op, fusion.inputs, fusion.attrs));
}

}  // namespace

void fuse_convolutions(Graph& graph, const PassOptions& /*options*/) { rewrite(graph, &take_in_neighbours); }

}  // namespace weft
