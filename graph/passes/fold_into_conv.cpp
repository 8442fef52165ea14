#include <algorithm>
#include <cmath>

#include "graph/passes/channel_affine.h"
#include "graph/passes/convolutional.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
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

/// The convolution behind a value, if its parameters are checked constants that can be rescaled without
/// losing precision.
const Node* adjustable_conv(const Rewriter& r, ValueId value) {
  const Node* conv = r.fusable_producer(value);
  if (conv == nullptr || !r.type(value).ranked || !kRealTypes.contains(r.dtype(value))) return nullptr;
  if (!conv->is("conv") && !(conv->is("convTranspose") && conv->attrs.get_int("groups") == 1)) return nullptr;
  const bool bias_is_constant = conv->input(2) == kNoValue || r.constant_of(conv->input(2)) != nullptr;
  return bias_is_constant && r.constant_of(conv->input(1)) != nullptr ? conv : nullptr;
}

/// The convolution's bias after the map, unless a number on the way is too large.
std::optional<Floats> mapped_bias(const Tensor* bias, const ChannelAffine& affine) {
  Floats mapped = bias != nullptr ? to_floats(*bias) : Floats(affine.shift.size());
  for (size_t c = 0; c < mapped.size(); ++c) {
    mapped[c] *= affine.scale[c];
    if (!(std::abs(mapped[c]) + std::abs(affine.shift[c]) <= kLargestMergedShift)) return std::nullopt;
    mapped[c] += affine.shift[c];
  }
  return mapped;
}

bool fold_affine(Rewriter& r, const Node& node, const Node& conv, const std::optional<ChannelAffine>& affine,
                 const PassOptions& options) {
  const std::optional<Floats> bias =
      affine ? mapped_bias(r.constant_of(conv.input(2)), *affine) : std::nullopt;
  if (!bias) return false;
  const DType dtype = r.dtype(node.output());
  ValueId weights = conv.input(1);
  if (affine->scale != Floats(bias->size(), 1)) {
    const Tensor& original = *r.constant_of(weights);
    const int axis = conv.is("conv") ? 0 : 1;
    const int64_t growth = r.use_count(weights) > 1 ? original.byte_size() : 0;
    if (growth > options.budget.bytes || !can_scale(original, axis, affine->scale)) return false;
    options.budget.bytes -= growth;
    Shape along_outputs = Shape::filled(original.rank(), 1);
    along_outputs[axis] = std::ssize(*bias);
    weights = r.constant(
        evaluate("mul", {original, from_floats(dtype, along_outputs, affine->scale)}, {}, options.workers));
    original.release_pages();
  }
  const ValueId shift = r.constant(from_floats(dtype, {std::ssize(*bias)}, *bias));
  r.replace(node.output(), r.add(conv.op->name, {conv.input(0), weights, shift}, conv.attrs));
  return true;
}

}  // namespace

void fold_into_conv(Graph& graph, const PassOptions& options) {
  rewrite(graph, [&](Rewriter& r, const Node& node) {
    if (node.is("conv") || node.is("averagePool")) fold_padding(r, node);
    if (const Node* conv = node.is("batchNorm") ? adjustable_conv(r, node.input(0)) : nullptr)
      fold_affine(r, node, *conv, affine_of_batch_norm(r, node), options);
    if (!node.is("mul") && !node.is("add")) return;
    for (const int side : {0, 1}) {
      const Node* conv = adjustable_conv(r, node.input(side));
      if (conv != nullptr && fold_affine(r, node, *conv, affine_of_arithmetic(r, node, side), options))
        return;
    }
  });
}

}  // namespace weft
