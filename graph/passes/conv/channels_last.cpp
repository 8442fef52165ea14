// Moves float32 convolutions and pools on the CPU to the layout in which their kernels are quickest.

#include "graph/passes/conv/channels_last.h"

#include <algorithm>
#include <map>

#include <cmath>
#include "graph/passes/conv/channel_affine.h"
#include "graph/passes/conv/passes.h"
#include "graph/passes/weights/weights.h"
#include "graph/pattern.h"
#include "ops/blas/packed_gemm.h"
#include "ops/conv/filters.h"
#include "ops/conv/layout.h"
#include "ops/core/copy.h"
#include "ops/core/loops/dispatch.h"
#include "ops/quant/per_tensor.h"
#include "ops/simd/math/floats.h"
#include "os/fork.h"

namespace weft {
namespace {

bool is_image_rank(int rank) { return rank >= 3 && rank <= 2 + kMaxSpatialRank; }

/// Has `make` compute the node on channels-last images, whatever its own layout.
ValueId in_channels_last(Rewriter& r, const Node& node,
                         FunctionRef<ValueId(ValueId x, Attributes attrs)> make) {
  Attributes attrs = node.attrs;
  attrs.erase("layout");
  if (layout_of(node.attrs) == kChannelsLast) return make(node.input(0), attrs);
  return to_channels_first(r, make(to_channels_last(r, node.input(0)), attrs));
}

/// Packing is a node of its own: constant folding runs it once, and weights that vary are packed at each run.
ValueId add_packed_conv(Rewriter& r, ValueId x, ValueId weights, ValueId bias, Attributes attrs,
                        ConvMethod method) {
  attrs.set("weightShape", to_shape(r.shape(weights))).set("method", method_name(method));
  const ValueId packed =
      r.add("packFilters", {weights}, {{"groups", attrs.get_int("groups")}, {"method", method_name(method)}});
  return r.add("packedConv", {x, packed, bias}, attrs);
}

bool suits_winograd(const Tensor* weights) {
  return weights != nullptr &&
         simd::peak_magnitude(weights->data<float>(), weights->size()) < kLargestWinogradValue;
}

class ConvConverter {
 public:
  /// Beyond its limit, constant folding would leave the packing to every run.
  explicit ConvConverter(const PassOptions& options)
      : workers_(*options.workers), spare_floats_(options.budget.bytes / int64_t{sizeof(float)} / 4 * 3) {}

  ValueId operator()(Rewriter& r, const Node& node) {
    const Shape shape = to_shape(r.shape(node.input(1)));
    if (element_count(shape) == 0) return kNoValue;
    Dims spatial = r.shape(node.output());
    spatial.erase(channel_axis(layout_of(node.attrs), spatial.size()));
    spatial.erase(0);
    Filters filters(shape, node.attrs.get_int("groups"));
    if (const ValueId padded = with_whole_vectors(r, node, filters, spatial); padded != kNoValue)
      return padded;
    const int64_t direct_floats = filters.packed_floats();
    const std::optional<Weights> weights = Weights::find(r, node.input(1));
    const bool is_compressed = weights && weights->is_compressed() && weights->is_whole();
    // Winograd's filters are floats, and so have more to make up for.
    constexpr double kGainOverNarrow = 1.25;
    filters.method = choose_method(filters, node.attrs, spatial, is_compressed ? kGainOverNarrow : 1);
    if (is_compressed && stays_narrow(*weights, filters)) return with_narrow_weights(r, node, *weights);
    const ValueId floats =
        is_compressed && filters.winograd()
            ? shared(r, widened_[node.input(1)], [&] { return weights->widened(&workers_); })
            : node.input(1);
    const int64_t growth = std::max<int64_t>(0, filters.packed_floats() - direct_floats);
    const bool suits =
        growth <= spare_floats_ && (!filters.winograd() || suits_winograd(r.constant_of(floats)));
    if (suits) spare_floats_ -= growth;
    return in_channels_last(r, node, [&](ValueId x, Attributes attrs) {
      return add_packed_conv(r, x, floats, node.input(2), std::move(attrs),
                             suits ? filters.method : ConvMethod::kDirect);
    });
  }

 private:
  /// Winograd's method needs whole vectors of output channels, and is worth some that are thrown away.
  static ValueId with_whole_vectors(Rewriter& r, const Node& node, Filters filters, const Dims& spatial) {
    const int64_t outputs = filters.outputs();
    const int64_t extra = round_up(outputs, simd::float_lanes()) - outputs;
    filters.group_outputs += extra;
    const Tensor* weights = r.constant_of(node.input(1));
    if (extra == 0 || 2 * extra > outputs || filters.inputs() < 2 * outputs || !suits_winograd(weights) ||
        filters.groups > 1 || choose_method(filters, node.attrs, spatial) != ConvMethod::kWinograd4)
      return kNoValue;
    const Attributes more{{"axes", Ints{0}}, {"pads", Ints{0, extra}}};
    const ValueId bias = node.input(2) == kNoValue ? kNoValue : r.add("pad", {node.input(2)}, more);
    return in_channels_last(r, node, [&](ValueId x, Attributes attrs) {
      const ValueId y = add_packed_conv(r, x, r.add("pad", {node.input(1)}, more), bias, std::move(attrs),
                                        ConvMethod::kWinograd4);
      return r.add("slice", {y}, {{"starts", Ints{0}}, {"ends", Ints{outputs}}, {"axes", Ints{-1}}});
    });
  }

  /// Convolutions that share their weights share what is made of them too.
  static ValueId shared(Rewriter& r, std::optional<ValueId>& made, FunctionRef<Tensor()> make) {
    if (!made || r.constant_of(*made) == nullptr) made = r.constant(make());
    return *made;
  }

  static bool stays_narrow(const Weights& weights, const Filters& filters) {
    return filters.method == ConvMethod::kDirect && filters.groups == 1 &&
           weights.elements.size() >= kFewestNarrowFilterWeights &&
           element_bits(weights.elements.dtype()) >= 8 && simd::format_for(weights.elements.dtype()) &&
           weights.is_scaled_along(0);
  }

  ValueId with_narrow_weights(Rewriter& r, const Node& node, const Weights& weights) {
    const Shape& shape = weights.shape;
    Weights matrix = weights;
    matrix.shape = {shape[0], weights.elements.size() / shape[0]};
    matrix.order = {0, 1};
    matrix.elements = densified(weights.elements.permuted(layout_order(shape.size(), kChannelsLast)))
                          .reshaped(matrix.shape);
    const WeightPacker packer(matrix, 1, 0);
    const ValueId packed = shared(r, packed_[node.input(1)], [&] { return packer.packed(workers_); });
    weights.elements.release_pages();
    return in_channels_last(r, node, [&](ValueId x, Attributes attrs) {
      return r.add("packedConv", {x, packed, node.input(2)},
                   attrs.set("weightShape", shape).set("format", to_attribute(packer.layout())));
    });
  }

  Workers& workers_;
  int64_t
      spare_floats_;  // What Winograd's filters, which are up to four times as large, may still add in all.
  std::map<ValueId, std::optional<ValueId>> widened_;
  std::map<ValueId, std::optional<ValueId>> packed_;
};

/// A convolution gives each pixel its patch, and the patches are then added up. Along an axis whose stride
/// divides the kernel, that convolution also adds up what overlaps, so that its patches are one stride long.
ValueId convert_conv_transpose(Rewriter& r, const Node& node) {
  r.shape(node.output());  // Until that is known, neither the groups nor the weights are checked.
  const Shape weights = to_shape(r.shape(node.input(1)));
  if (element_count(weights) == 0) return kNoValue;
  const int64_t groups = node.attrs.get_int("groups");
  const int rank = weights.size() - 2;
  Dims spatial = r.shape(node.input(0));
  spatial.erase(channel_axis(layout_of(node.attrs), spatial.size()));
  spatial.erase(0);
  const bool has_plain_pads = !node.attrs.has("outputShape") &&
                              node.attrs.at("autoPad") == node.op->find_attr("autoPad")->default_value;

  // The weights are seen as [group, input, output, and for each axis: tap of the convolution, place in the
  // patch].
  Shape apart{groups, weights[0] / groups, weights[1]};
  Shape patch;
  Shape mixing{groups * weights[1], apart[1]};
  Ints order{0};
  Ints tap_axes;
  Ints pads(2 * rank);
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis window = given_axis(node.attrs, axis, rank, weights[2 + axis]);
    const int64_t overlap = window.kernel / window.stride;
    const bool is_long = !spatial[axis].known() || spatial[axis].value() >= 8 * overlap;
    const int64_t taps =
        has_plain_pads && window.dilation == 1 && window.kernel % window.stride == 0 && is_long ? overlap : 1;
    patch.push_back(window.kernel / taps);
    tap_axes.push_back(apart.size());
    order.push_back(apart.size() + 1);
    apart.append(Shape{taps, patch.back()});
    mixing[0] *= patch.back();
    mixing.push_back(taps);
    pads[axis] = pads[rank + axis] = taps - 1;
  }
  order.insert(order.end(), {2, 1});
  order.insert(order.end(), tap_axes.begin(), tap_axes.end());
  ValueId filters = r.add("slice", {r.add("reshape", {node.input(1)}, {{"shape", apart}})},
                          {{"starts", Ints(rank, -1)},
                           {"ends", Ints(rank, INT64_MIN)},
                           {"axes", tap_axes},
                           {"steps", Ints(rank, -1)}});
  filters = r.add("reshape", {r.add("transpose", {filters}, {{"perm", order}})}, {{"shape", mixing}});
  const Attributes mixing_attrs{{"groups", groups}, {"pads", pads}};
  const ConvMethod method =
      choose_method(Filters(mixing, groups), mixing_attrs, spatial, /*least_gain=*/INFINITY);
  return in_channels_last(r, node, [&](ValueId x, Attributes attrs) {
    const ValueId patches = add_packed_conv(r, x, filters, kNoValue, mixing_attrs, method);
    return r.add("overlapAdd", {patches, node.input(2)}, attrs.set("kernel", patch));
  });
}

ValueId convert_pool(Rewriter& r, const Node& node) {
  if (node.outputs.size() > 1 && r.use_count(node.outputs[1]) > 0) return kNoValue;
  // Few channels, and long rows, are pooled as quickly where they lie.
  const Dims& x = r.shape(node.input(0));
  const bool suits_planes =
      (x[1].known() && x[1].value() < 16) || (x.back().known() && x.back().value() >= 64);
  if (node.outputs.size() == 1 && layout_of(node.attrs) == kChannelsFirst && suits_planes &&
      channels_last_source(r, node.input(0)) == kNoValue)
    return kNoValue;
  return in_channels_last(r, node, [&](ValueId x, Attributes attrs) {
    return r.add(node.op->name, {x}, attrs.set("layout", layout_name(kChannelsLast)));
  });
}

/// As pointwise ops, which fuse with what follows.
ValueId convert_batch_norm(Rewriter& r, const Node& node) {
  const ValueId x = channels_last_source(r, node.input(0));
  const std::optional<ChannelAffine> affine = x != kNoValue ? affine_of_batch_norm(r, node) : std::nullopt;
  if (!affine) return kNoValue;
  const auto by_channel = [&](const Floats& numbers) {
    const Tensor floats = from_floats(DType::kFloat32, {std::ssize(numbers)}, numbers);
    simd::flush_subnormals(floats.data<float>(), floats.size());
    return r.constant(floats);
  };
  return to_channels_first(
      r, r.add("add", {r.add("mul", {x, by_channel(affine->scale)}), by_channel(affine->shift)}));
}

/// A shuffle views the channels as [groups, rest], swaps those two axes, and flattens them again.
ValueId convert_channel_shuffle(Rewriter& r, const Node& reshape) {
  const Node* swap = r.producer(reshape.input(0));
  const Node* unfold = r.producer(swap->input(0));
  const ValueId x = channels_last_source(r, unfold->input(0));
  if (x == kNoValue || !swap->attrs.has("perm")) return kNoValue;
  const Dims& images = r.shape(unfold->input(0));
  Dims unfolded = r.shape(unfold->output());
  Shape order = Shape(swap->attrs.get_ints("perm"));
  if (unfolded.size() != images.size() + 1 || order[1] != 2 || order[2] != 1) return kNoValue;
  std::swap(order[1], order[2]);
  const int64_t groups = unfolded[1].value();
  const Dim part_channels = unfolded[2];
  unfolded[1] = unfolded[1] * part_channels;
  unfolded.erase(2);
  const bool only_regroups = unfolded == images && r.shape(reshape.output()) == images;
  if (!only_regroups || !std::is_sorted(order.begin(), order.end()) || order[0] != 0 || groups < 2 ||
      groups > 32)
    return kNoValue;

  const Node* join = r.producer(x);
  const auto is_group = [&](ValueId part) { return r.shape(part).back() == part_channels; };
  const bool joins_groups = join != nullptr && join->op->joins && std::ranges::all_of(join->inputs, is_group);
  const std::vector<ValueId> parts =
      joins_groups ? join->inputs : r.add_multi("split", {x}, {{"axis", -1}}, static_cast<int>(groups));
  return to_channels_first(r, r.add("interleaveChannels", parts));
}

}  // namespace

ValueId channels_last_source(const Rewriter& r, ValueId value) {
  using namespace pattern;
  const std::optional<Match> found = match(r, made_once([] { return on_cpu(op("transpose")); }), value);
  if (!found || !found->node().attrs.has("perm")) return kNoValue;
  const Shape order(found->node().attrs.get_ints("perm"));
  return is_image_rank(order.size()) && order == layout_order(order.size(), kChannelsFirst)
             ? found->node().input(0)
             : kNoValue;
}

ValueId to_channels_last(Rewriter& r, ValueId value) {
  const ValueId source = channels_last_source(r, value);
  if (source != kNoValue) return source;
  return r.add("transpose", {value}, {{"perm", layout_order(r.rank(value), kChannelsLast)}});
}

ValueId to_channels_first(Rewriter& r, ValueId images) {
  return r.add("transpose", {images}, {{"perm", layout_order(r.rank(images), kChannelsFirst)}});
}

void use_channels_last(Graph& graph, const PassOptions& options) {
  using namespace pattern;
  if (std::ranges::none_of(graph.nodes,
                           [](const Node& node) { return node.op->find_attr("strides") != nullptr; }))
    return;
  ConvConverter convert_conv(options);
  const auto rule = [](const Pattern& pattern, auto convert) {
    return Rule{on_cpu(of_type({DType::kFloat32}, pattern)),
                [convert](Rewriter& r, const Match& m) { return convert(r, m.node()); }};
  };
  rewrite(graph,
          {
              rule(op("conv"), [&](Rewriter& r, const Node& node) { return convert_conv(r, node); }),
              rule(op("convTranspose"), convert_conv_transpose),
              rule(op("maxPool") | op("averagePool"), convert_pool),
              {on_cpu(of_type(kByteTypes, op("maxPool"))),
               [](Rewriter& r, const Match& m) { return convert_pool(r, m.node()); }},
              rule(op("batchNorm"), convert_batch_norm),
              rule(op("reshape", sole(op("transpose", sole(op("reshape"))))), convert_channel_shuffle),
              {on_cpu(any()), [](Rewriter& r, const Match& m) { return move_past_transpose(r, m.node()); }},
          });
}

}  // namespace weft
