// Replaces convolutions and pools by the internal ops of ops/conv.

#include "graph/passes/channels_last.h"

#include <algorithm>

#include "graph/passes/channel_affine.h"
#include "graph/passes/convolutional.h"
#include "ops/conv/filters.h"
#include "ops/core/copy.h"
#include "ops/simd/floats.h"

namespace weft {
namespace {

/// The permutation from channels-last to channels-first, or its inverse.
Shape layout_order(int rank, Layout target) {
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  const auto middle = target == Layout::kChannelsFirst ? rank - 1 : 2;
  std::rotate(order.begin() + 1, order.begin() + middle, order.end());
  return order;
}

bool is_image_rank(int rank) { return rank >= 3 && rank <= 2 + kMaxSpatialRank; }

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

/// Winograd's filters are up to four times as large. `spare_floats` is what they may still add in all.
void convert_conv(Rewriter& r, const Node& node, int64_t& spare_floats) {
  const Shape weights = to_shape(r.shape(node.input(1)));
  if (element_count(weights) == 0) return;
  const Dims& output = r.shape(node.output());
  Filters filters(weights, node.attrs.get_int("groups"));
  const int64_t direct_floats = filters.packed_floats();
  filters.method = choose_method(filters, node.attrs, output.slice(2, output.size()));
  if (filters.winograd() && !suits_winograd(r.constant_of(node.input(1))))
    filters.method = ConvMethod::kDirect;
  const int64_t growth = std::max<int64_t>(0, filters.packed_floats() - direct_floats);
  const bool affordable = growth <= spare_floats;
  if (affordable) spare_floats -= growth;
  const ConvMethod method = affordable ? filters.method : ConvMethod::kDirect;
  const ValueId x = to_channels_last(r, node.input(0));
  replace_transposed(r, node.output(),
                     add_packed_conv(r, x, node.input(1), node.input(2), node.attrs, method));
}

/// A 1×1 convolution gives each pixel its patch, and the patches are then added up.
void convert_conv_transpose(Rewriter& r, const Node& node) {
  r.shape(node.output());  // Until that is known, neither the groups nor the weights are checked.
  const Shape weights = to_shape(r.shape(node.input(1)));
  if (element_count(weights) == 0) return;
  const int64_t groups = node.attrs.get_int("groups");
  const Shape kernel = weights.slice(2, weights.size());
  const Shape by_group{groups, weights[0] / groups, weights[1], element_count(kernel)};
  Shape pointwise = Shape::filled(weights.size(), 1);
  pointwise[0] = groups * by_group[3] * by_group[2];
  pointwise[1] = by_group[1];
  ValueId filters = r.add("reshape", {node.input(1)}, {{"shape", by_group}});
  filters =
      r.add("reshape", {r.add("transpose", {filters}, {{"perm", Ints{0, 3, 2, 1}}})}, {{"shape", pointwise}});

  const Attributes grouped{{"groups", groups}};
  const ConvMethod method = choose_method(Filters(pointwise, groups), grouped, {});
  const ValueId patches =
      add_packed_conv(r, to_channels_last(r, node.input(0)), filters, kNoValue, grouped, method);
  replace_transposed(
      r, node.output(),
      r.add("overlapAdd", {patches, node.input(2)}, Attributes(node.attrs).set("kernel", kernel)));
}

void convert_pool(Rewriter& r, const Node& node) {
  if (node.outputs.size() > 1 && r.use_count(node.outputs[1]) > 0) return;
  Attributes attrs = node.attrs;
  attrs.erase("order");
  attrs.set("reduction", node.is("maxPool") ? "max" : "mean");
  replace_transposed(r, node.output(),
                     r.add("poolChannelsLast", {to_channels_last(r, node.input(0))}, attrs));
}

bool joins_channels(const Rewriter& r, const Node* concat) {
  return concat != nullptr && normalize_axis(concat->attrs.get_int("axis"), r.rank(concat->output())) ==
                                  r.rank(concat->output()) - 1;
}

void convert_batch_norm(Rewriter& r, const Node& node) {
  const ValueId x = channels_last_source(r, node.input(0));
  if (x == kNoValue) return;
  const std::optional<ChannelAffine> affine = affine_of_batch_norm(r, node);
  if (!affine) return;
  std::vector<ValueId> inputs;
  for (const Floats& numbers : {affine->scale, affine->shift}) {
    const Tensor packed = from_floats(DType::kFloat32, {std::ssize(numbers)}, numbers);
    simd::flush_subnormals(packed.data<float>(), packed.size());
    inputs.push_back(r.constant(packed));
  }
  const Node* concat = r.use_count(node.input(0)) == 1 ? r.fusable_producer(x, "concat") : nullptr;
  const std::vector<ValueId> parts = joins_channels(r, concat) ? concat->inputs : std::vector{x};
  inputs.insert(inputs.end(), parts.begin(), parts.end());
  replace_transposed(r, node.output(), r.add("scaleChannels", inputs));
}

/// A shuffle views the channels as [groups, rest], swaps those two axes, and flattens them again.
void convert_channel_shuffle(Rewriter& r, const Node& reshape) {
  const Node* swap = r.fusable_producer(reshape.input(0), "transpose");
  const Node* unfold = swap != nullptr ? r.fusable_producer(swap->input(0), "reshape") : nullptr;
  const ValueId x = unfold != nullptr ? channels_last_source(r, unfold->input(0)) : kNoValue;
  if (x == kNoValue || !swap->attrs.has("perm")) return;
  const Dims& images = r.shape(unfold->input(0));
  Dims unfolded = r.shape(unfold->output());
  Shape order = Shape(swap->attrs.get_ints("perm"));
  if (unfolded.size() != images.size() + 1 || order[1] != 2 || order[2] != 1) return;
  std::swap(order[1], order[2]);
  const int64_t groups = unfolded[1].value();
  const Dim part_channels = unfolded[2];
  unfolded[1] = unfolded[1] * part_channels;
  unfolded.erase(2);
  const bool only_regroups = unfolded == images && r.shape(reshape.output()) == images;
  if (!only_regroups || !std::is_sorted(order.begin(), order.end()) || order[0] != 0 || groups < 2 ||
      groups > 32)
    return;

  const Node* concat = r.producer(x, "concat");
  const auto is_group = [&](ValueId part) { return r.shape(part).back() == part_channels; };
  const bool joins_groups =
      joins_channels(r, concat) && std::all_of(concat->inputs.begin(), concat->inputs.end(), is_group);
  const std::vector<ValueId> parts =
      joins_groups ? concat->inputs : r.add_multi("split", {x}, {{"axis", -1}}, static_cast<int>(groups));
  replace_transposed(r, reshape.output(), r.add("interleaveChannels", parts));
}

/// Returns false for any other mean.
bool convert_mean_of_pixels(Rewriter& r, const Node& node) {
  const ValueId x = channels_last_source(r, node.input(0));
  if (x == kNoValue || !node.attrs.has("axes")) return false;
  auto pixels = PerAxis<bool>::filled(r.rank(x), true);
  pixels[0] = pixels[1] = false;
  if (axis_flags(node.attrs.get_ints("axes"), r.rank(x)) != pixels) return false;
  const ValueId mean = r.add("meanOfPixels", {x});
  if (node.attrs.get_bool("keepDims")) {
    replace_transposed(r, node.output(), mean);
  } else {
    r.replace(node.output(), r.add("collapse", {mean}, {{"axis", 1}}));
  }
  return true;
}

bool slides_a_window(const Node& node) {
  return node.is("conv") || node.is("convTranspose") || node.is("maxPool") || node.is("averagePool");
}

void convert(Rewriter& r, const Node& node, int64_t& spare_floats) {
  if (!node.on_cpu()) return;
  if (r.dtype(node.output()) == DType::kFloat32) {
    if (node.is("conv")) return convert_conv(r, node, spare_floats);
    if (node.is("convTranspose")) return convert_conv_transpose(r, node);
    if (node.is("maxPool") || node.is("averagePool")) return convert_pool(r, node);
    if (node.is("batchNorm")) return convert_batch_norm(r, node);
    if (node.is("reshape")) return convert_channel_shuffle(r, node);
    if (node.is("reduceMean") && convert_mean_of_pixels(r, node)) return;
  }
  move_past_transpose(r, node);
}

}  // namespace

ValueId channels_last_source(const Rewriter& r, ValueId value) {
  const Node* transpose = r.producer(value, "transpose");
  if (transpose == nullptr || !transpose->on_cpu() || !transpose->attrs.has("perm")) return kNoValue;
  const Shape order(transpose->attrs.get_ints("perm"));
  const bool matches =
      is_image_rank(order.size()) && order == layout_order(order.size(), Layout::kChannelsFirst);
  return matches ? transpose->input(0) : kNoValue;
}

ValueId to_channels_last(Rewriter& r, ValueId value) {
  const ValueId source = channels_last_source(r, value);
  if (source != kNoValue) return source;
  return r.add("transpose", {value}, {{"perm", layout_order(r.rank(value), Layout::kChannelsLast)}});
}

void replace_transposed(Rewriter& r, ValueId old, ValueId replacement) {
  r.replace(old, r.add("transpose", {replacement},
                       {{"perm", layout_order(r.rank(replacement), Layout::kChannelsFirst)}}));
}

void use_channels_last(Graph& graph, const PassOptions& options) {
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), slides_a_window)) return;
  // Beyond its limit, constant folding would leave the packing to every run.
  int64_t spare_floats = options.budget.bytes / int64_t{sizeof(float)} / 4 * 3;
  rewrite(graph, [&](Rewriter& r, const Node& node) { convert(r, node, spare_floats); });
}

}  // namespace weft
