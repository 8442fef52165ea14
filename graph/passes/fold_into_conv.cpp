#include <algorithm>
#include <cmath>

#include "graph/passes/convolutional.h"
#include "ops/core/copy.h"
#include "ops/core/type_lists.h"

namespace weft {
namespace {

Ints window_pads(const Node& node, int rank) {
  if (!node.attrs.has("pads")) return Ints(size_t{2} * (rank - 2));
  const std::span<const int64_t> pads = node.attrs.get_ints("pads");
  return {pads.begin(), pads.end()};
}

/// Adds the amounts of a `pad` node to a window's, if it only puts a few zeros around the spatial axes.
bool add_zero_padding(const Rewriter& r, const Node& pad, Ints& pads) {
  constexpr int64_t kMost = 1024;
  if (pad.attrs.get_string("mode") != "constant") return false;
  if (pad.input(1) != kNoValue && r.number_of(pad.input(1)) != 0.0) return false;
  const int rank = r.rank(pad.input(0));
  const std::span<const int64_t> amounts = pad.attrs.get_ints("pads");
  const size_t count = amounts.size() / 2;
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] == 0) continue;
    const int axis = pad.attrs.has("axes") ? normalize_axis(pad.attrs.get_ints("axes")[i % count], rank)
                                           : static_cast<int>(i % count);
    if (axis < 2 || amounts[i] < 0 || amounts[i] > kMost) return false;
    int64_t& total = pads[i / count * (rank - 2) + axis - 2];
    total += amounts[i];
    if (total > kMost) return false;
  }
  return true;
}

/// Never for maxPool: a zero can be the largest element, and its own padding cannot.
void fold_padding(Rewriter& r, const Node& node) {
  const Node* pad = r.fusable_producer(node.input(0), "pad");
  if (pad == nullptr || node.attrs.get_string("autoPad") != "none") return;
  // Until the output has a rank, the window's own padding is unchecked.
  Ints pads = window_pads(node, r.rank(node.output()));
  Attributes attrs = node.attrs;
  if (node.is("averagePool")) {
    const bool skips_own_padding = attrs.get_string("divisor") == "inside" && pads != Ints(pads.size());
    if (skips_own_padding || attrs.get_bool("ceilMode")) return;
    attrs.set("divisor", "kernel");
  }
  if (!add_zero_padding(r, *pad, pads)) return;
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = pad->input(0);
  r.replace(node.output(), r.add(node.op->name, inputs, attrs.set("pads", pads)));
}

bool is_finite_constant(const Rewriter& r, ValueId value) {
  const Tensor* constant = r.constant_of(value);
  if (constant == nullptr) return false;
  const Floats values = to_floats(*constant);
  return std::all_of(values.begin(), values.end(), [](double x) { return std::isfinite(x); });
}

/// The convolution behind a value, if its weights are checked and can be rescaled without losing precision.
const Node* adjustable_conv(const Rewriter& r, ValueId value) {
  const Node* conv = r.fusable_producer(value);
  if (conv == nullptr || !r.type(value).ranked || !kRealTypes.contains(r.dtype(value))) return nullptr;
  if (!conv->is("conv") && !(conv->is("convTranspose") && conv->attrs.get_int("groups") == 1)) return nullptr;
  return conv;
}

void fold_affine(Rewriter& r, const Node& node, const Node& conv, const ChannelAffine& affine) {
  ValueId weights = conv.input(1);
  ValueId bias = conv.input(2);
  if (affine.scale != kNoValue) {
    Shape along_outputs = Shape::filled(r.rank(weights), 1);
    along_outputs[conv.is("conv") ? 0 : 1] = -1;
    weights = r.add("mul", {weights, r.add("reshape", {affine.scale}, {{"shape", along_outputs}})});
    if (bias != kNoValue) bias = r.add("mul", {bias, affine.scale});
  }
  if (affine.shift != kNoValue) bias = bias == kNoValue ? affine.shift : r.add("add", {bias, affine.shift});
  r.replace(node.output(), r.add(conv.op->name, {conv.input(0), weights, bias}, conv.attrs));
}

/// Whether a value is a constant, or is scaled from one by an earlier visit.
bool will_be_constant(const Rewriter& r, ValueId weights) {
  constexpr int kLongestChain = 4;
  for (int step = 0; step < kLongestChain && r.constant_of(weights) == nullptr; ++step) {
    const Node* scaling = r.producer(weights, "mul");
    if (scaling == nullptr) return false;
    weights = scaling->input(0);
  }
  return r.constant_of(weights) != nullptr;
}

void fold_batch_norm(Rewriter& r, const Node& node) {
  const Node* conv = adjustable_conv(r, node.input(0));
  if (conv == nullptr || !will_be_constant(r, conv->input(1))) return;
  const auto finite = [&](ValueId value) { return is_finite_constant(r, value); };
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), finite)) return;
  const Floats variances = to_floats(*r.constant_of(node.input(4)));
  const double epsilon = node.attrs.get_float("epsilon");
  if (std::all_of(variances.begin(), variances.end(),
                  [&](double variance) { return variance + epsilon > 0; }))
    fold_affine(r, node, *conv, affine_of_batch_norm(r, node));
}

/// A constant that varies at most along the channels of `images`, as a vector with an element for each.
ValueId per_channel(Rewriter& r, ValueId value, const Dims& images) {
  const Tensor* constant = r.constant_of(value);
  if (constant == nullptr || constant->rank() > images.size()) return kNoValue;
  const int64_t channels = images[1].value();
  const int axis = constant->rank() - images.size() + 1;
  const bool one_each = axis >= 0 && constant->size() == channels && constant->dim(axis) == channels;
  if ((!one_each && constant->size() != 1) || !is_finite_constant(r, value)) return kNoValue;
  return r.constant(clone(constant->reshaped({constant->size()}).broadcast_to({channels})));
}

void fold_arithmetic(Rewriter& r, const Node& node) {
  for (const int side : {0, 1}) {
    const Node* conv = adjustable_conv(r, node.input(side));
    if (conv == nullptr || !will_be_constant(r, conv->input(1))) continue;
    const ValueId operand = per_channel(r, node.input(1 - side), r.shape(conv->output()));
    if (operand == kNoValue) continue;
    return fold_affine(r, node, *conv,
                       node.is("mul") ? ChannelAffine{.scale = operand} : ChannelAffine{.shift = operand});
  }
}

}  // namespace

ChannelAffine affine_of_batch_norm(Rewriter& r, const Node& node) {
  const ValueId variance = r.add("addScalar", {node.input(4)}, {{"alpha", node.attrs.get_float("epsilon")}});
  const ValueId scale = r.add("div", {node.input(1), r.add("sqrt", {variance})});
  return {scale, r.add("sub", {node.input(2), r.add("mul", {node.input(3), scale})})};
}

void fold_into_conv(Graph& graph, const PassOptions& /*options*/) {
  rewrite(graph, [](Rewriter& r, const Node& node) {
    if (node.is("conv") || node.is("averagePool")) fold_padding(r, node);
    if (node.is("batchNorm")) fold_batch_norm(r, node);
    if (node.is("mul") || node.is("add")) fold_arithmetic(r, node);
  });
}

}  // namespace weft
