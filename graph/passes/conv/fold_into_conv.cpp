#include <algorithm>
#include <cmath>

#include "graph/inference.h"
#include "graph/passes/conv/channel_affine.h"
#include "graph/passes/conv/passes.h"
#include "graph/pattern.h"
#include "ops/conv/filters.h"
#include "ops/conv/layout.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

/// The amounts of a `pad` node: those before each axis, then those after.
Ints pads_by_axis(const Node& pad, int rank) {
  const Attributes attrs = with_axes_moved(*pad.op, pad.attrs, rank, [](int axis) { return axis; });
  const std::span<const int64_t> axes = attrs.get_ints("axes");
  const std::span<const int64_t> given = attrs.get_ints("pads");
  Ints amounts(size_t{2} * rank);
  for (size_t i = 0; i < given.size(); ++i)
    amounts[i / axes.size() * rank + axes[i % axes.size()]] = given[i];
  return amounts;
}

/// Has a window add the zeros that `pad` does, if they are few and lie along its own axes.
ValueId fold_padding(Rewriter& r, const Node& node, const Node& pad, Attributes attrs) {
  constexpr int64_t kMost = 1024;
  if (pad.input(1) != kNoValue && r.number_of(pad.input(1)) != 0.0) return kNoValue;
  const int rank = r.rank(node.output());  // Until that is known, the window's own padding is unchecked.
  const Ints amounts = pads_by_axis(pad, rank);
  Ints before;
  Ints after;
  for (int axis = 0; axis < rank; ++axis) {
    const std::optional<SlidingWindow> window = follow_axis(r.graph(), node, 0, axis).window;
    const auto [least, most] = std::minmax(amounts[axis], amounts[rank + axis]);
    if (least < 0 || most > (window ? kMost : 0)) return kNoValue;
    if (!window) continue;
    before.push_back(window->pad_before + amounts[axis]);
    after.push_back(window->pad_after + amounts[rank + axis]);
    if (std::max(before.back(), after.back()) > kMost) return kNoValue;
  }
  before.insert(before.end(), after.begin(), after.end());
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = pad.input(0);
  return r.add(node.op->name, inputs, attrs.set("pads", before));
}

bool counts_own_padding(const Rewriter& r, ValueId mean) {
  const Attributes& attrs = r.producer(mean)->attrs;
  return attrs.get_string("divisor") != "inside" || all_equal(attrs, "pads", 0);
}

/// Whether a convolution's parameters are checked constants that can be rescaled without losing precision.
bool is_adjustable(const Rewriter& r, ValueId value) {
  const Node& conv = *r.producer(value);
  return r.type(value).ranked && kRealTypes.contains(r.dtype(value)) &&
         r.constant_of(conv.input(1)) != nullptr &&
         (conv.input(2) == kNoValue || r.constant_of(conv.input(2)) != nullptr);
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

/// `axis` is that of the weights which runs over the output channels.
ValueId fold_affine(Rewriter& r, const Node& conv, int axis, const std::optional<ChannelAffine>& affine,
                    const PassOptions& options) {
  const std::optional<Floats> bias =
      affine ? mapped_bias(r.constant_of(conv.input(2)), *affine) : std::nullopt;
  if (!bias) return kNoValue;
  const DType dtype = r.dtype(conv.output());
  ValueId weights = conv.input(1);
  if (affine->scale != Floats(bias->size(), 1)) {
    const Tensor& original = *r.constant_of(weights);
    const int64_t growth = r.use_count(weights) > 1 ? original.byte_size() : 0;
    if (growth > options.budget.bytes || !can_scale(original, axis, affine->scale)) return kNoValue;
    options.budget.bytes -= growth;
    Shape along_outputs = Shape::filled(original.rank(), 1);
    along_outputs[axis] = std::ssize(*bias);
    weights = r.constant(
        evaluate("mul", {original, from_floats(dtype, along_outputs, affine->scale)}, {}, options.workers));
    original.release_pages();
  }
  const ValueId shift = r.constant(from_floats(dtype, {std::ssize(*bias)}, *bias));
  return r.add(conv.op->name, {conv.input(0), weights, shift}, conv.attrs);
}

}  // namespace

void fold_into_conv(Graph& graph, const PassOptions& options) {
  using namespace pattern;
  const Pattern pad = op("pad").with("mode", "constant");
  const Pattern transposed = op("convTranspose").with("groups", 1);
  const Pattern conv = sole((op("conv") | transposed).where(is_adjustable));
  const Pattern term = constant();
  const auto fold = [&](Rewriter& r, const Match& m, const std::optional<ChannelAffine>& affine) {
    return fold_affine(r, m.node(conv), m.has(transposed) ? 1 : 0, affine, options);
  };
  const auto fold_constant = [&](Floats ChannelAffine::* part) {
    return [&, part](Rewriter& r, const Match& m) {
      const int axis = channel_axis(layout_of(m.node(conv).attrs), r.rank(m[conv]));
      return fold(r, m, affine_of_constant(r.shape(m[conv]), axis, *r.constant_of(m[term]), part));
    };
  };
  // Never the padding of a maxPool: a zero can be the largest element, and its own padding cannot.
  rewrite(graph, {
                     {op("conv", sole(pad)).with("autoPad", "none"),
                      [&](Rewriter& r, const Match& m) {
                        return fold_padding(r, m.node(), m.node(pad), m.node().attrs);
                      }},
                     {op("averagePool", sole(pad))
                          .with("autoPad", "none")
                          .with("ceilMode", false)
                          .where(counts_own_padding),
                      [&](Rewriter& r, const Match& m) {
                        return fold_padding(r, m.node(), m.node(pad),
                                            Attributes(m.node().attrs).set("divisor", "kernel"));
                      }},
                     {op("batchNorm", conv),
                      [&](Rewriter& r, const Match& m) {
                        return layout_of(m.node(conv).attrs) == kChannelsFirst
                                   ? fold(r, m, affine_of_batch_norm(r, m.node()))
                                   : kNoValue;
                      }},
                     {conv * term, fold_constant(&ChannelAffine::scale)},
                     {conv + term, fold_constant(&ChannelAffine::shift)},
                 });
}

}  // namespace weft
