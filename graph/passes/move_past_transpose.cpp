// The ops that work in either layout, given operands and attributes with their axes in the other order.

#include <algorithm>
#include <numeric>

#include "graph/passes/channels_last.h"
#include "ops/core/type_lists.h"

namespace weft {
namespace {

int64_t moved_axis(int64_t axis, int rank) {
  const int position = normalize_axis(axis, rank);
  return position == 0 ? 0 : position == 1 ? rank - 1 : position - 1;
}

/// The attribute `axes` in the new order. If it is absent, it stands for the first `count` axes.
Ints moved_axes(const Attributes& attrs, size_t count, int rank) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  if (attrs.has("axes")) axes.assign(attrs.get_ints("axes").begin(), attrs.get_ints("axes").end());
  for (int64_t& axis : axes) axis = moved_axis(axis, rank);
  return axes;
}

void redo(Rewriter& r, const Node& node, const std::vector<ValueId>& inputs, const Attributes& attrs) {
  const std::vector<ValueId> outputs =
      r.add_multi(node.op->name, inputs, attrs, static_cast<int>(node.outputs.size()));
  for (size_t i = 0; i < outputs.size(); ++i) replace_transposed(r, node.outputs[i], outputs[i]);
}

bool has_one_pixel(const Dims& dims) { return product(dims.slice(2, dims.size())) == 1; }

/// An operand that is broadcast to images of this rank.
ValueId moved_operand(Rewriter& r, ValueId operand, int rank) {
  if (operand == kNoValue || product(r.shape(operand)) == 1) return operand;
  if (r.rank(operand) < rank) {
    Ints leading(rank - r.rank(operand));
    std::iota(leading.begin(), leading.end(), 0);
    operand = r.add("unsqueeze", {operand}, {{"axes", leading}});
  }
  return to_channels_last(r, operand);
}

void move_elementwise(Rewriter& r, const Node& node) {
  if (kSubByteTypes.contains(r.dtype(node.output()))) return;  // No view could turn the result back.
  const Dims& result = r.shape(node.output());
  // One pixel lies the same in both layouts, so it has no say in that of a whole image.
  const auto decides = [&](ValueId operand) {
    return operand != kNoValue && channels_last_source(r, operand) != kNoValue &&
           r.rank(operand) == result.size() && (!has_one_pixel(r.shape(operand)) || has_one_pixel(result));
  };
  if (std::none_of(node.inputs.begin(), node.inputs.end(), decides)) return;
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& operand : inputs) operand = moved_operand(r, operand, result.size());
  redo(r, node, inputs, node.attrs);
}

void move_concat(Rewriter& r, const Node& node) {
  const auto is_moved = [&](ValueId part) { return channels_last_source(r, part) != kNoValue; };
  if (2 * std::count_if(node.inputs.begin(), node.inputs.end(), is_moved) < std::ssize(node.inputs)) return;
  std::vector<ValueId> parts = node.inputs;
  for (ValueId& part : parts) part = to_channels_last(r, part);
  redo(r, node, parts, {{"axis", moved_axis(node.attrs.get_int("axis"), r.rank(node.output()))}});
}

/// For ops whose first input alone has a layout.
void move_by_attributes(Rewriter& r, const Node& node) {
  const ValueId source = channels_last_source(r, node.input(0));
  if (source == kNoValue) return;
  const int rank = r.rank(source);
  Attributes attrs = node.attrs;
  if (node.is("split") || node.is("softmax") || node.is("logSoftmax")) {
    attrs.set("axis", moved_axis(attrs.get_int("axis"), rank));
  } else if (node.is("slice")) {
    attrs.set("axes", moved_axes(attrs, attrs.has("axes") ? 0 : attrs.get_ints("starts").size(), rank));
  } else if (node.is("pad") || node.is("resize") ||
             (node.op->name.starts_with("reduce") && attrs.get_bool("keepDims"))) {
    attrs.set("axes", moved_axes(attrs, rank, rank));
  } else {
    return;
  }
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = source;
  redo(r, node, inputs, attrs);
}

/// Cancels a model's own change to channels-last at once, so that what follows sees through it.
void cancel_transposes(Rewriter& r, const Node& node) {
  const ValueId source = channels_last_source(r, node.input(0));
  if (source == kNoValue || !node.attrs.has("perm")) return;
  const std::span<const int64_t> order = node.attrs.get_ints("perm");
  for (int axis = 0; axis < r.rank(source); ++axis) {
    if (moved_axis(order[axis], r.rank(source)) != axis) return;
  }
  r.replace(node.output(), source);
}

}  // namespace

void move_past_transpose(Rewriter& r, const Node& node) {
  if (node.inputs.empty()) return;
  if (node.op->family == "elementwise" && !node.op->internal) return move_elementwise(r, node);
  if (node.is("concat")) return move_concat(r, node);
  if (node.is("transpose")) return cancel_transposes(r, node);
  move_by_attributes(r, node);
}

}  // namespace weft
