// An op works in either layout if it is pointwise, or if its attributes name the axes that it treats apart.

#include <algorithm>
#include <numeric>

#include "graph/inference.h"
#include "graph/passes/conv/channels_last.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

int moved_axis(int axis, int rank) { return axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1; }

/// The order that takes what the node makes of channels-last images to what it made of the others.
Shape restoring_order(const Rewriter& r, const Node& node, int rank) {
  Shape order = Shape::filled(r.rank(node.output()), 0);
  int made = 0;
  for (int moved = 0; moved < rank; ++moved) {
    const int axis = moved == 0 ? 0 : moved == rank - 1 ? 1 : moved + 1;
    const int output_axis = node.op->pointwise ? axis : follow_axis(r.graph(), node, 0, axis).output_axis;
    if (output_axis != kNoAxis) order[output_axis] = made++;
  }
  return order;
}

ValueId redo(Rewriter& r, const Node& node, int rank, const std::vector<ValueId>& inputs,
             const Attributes& attrs) {
  const Shape order = restoring_order(r, node, rank);
  const std::vector<ValueId> outputs =
      r.add_multi(node.op->name, inputs, attrs, static_cast<int>(node.outputs.size()));
  for (size_t i = 0; i < outputs.size(); ++i)
    r.replace(node.outputs[i], std::ranges::is_sorted(order)
                                   ? outputs[i]
                                   : r.add("transpose", {outputs[i]}, {{"perm", order}}));
  return node.output();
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

ValueId move_pointwise(Rewriter& r, const Node& node) {
  const Dims& result = r.shape(node.output());
  // One pixel lies the same in both layouts, so it has no say in that of a whole image.
  const auto decides = [&](ValueId operand) {
    return operand != kNoValue && channels_last_source(r, operand) != kNoValue &&
           r.rank(operand) == result.size() && (!has_one_pixel(r.shape(operand)) || has_one_pixel(result));
  };
  if (std::none_of(node.inputs.begin(), node.inputs.end(), decides)) return kNoValue;
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& operand : inputs) operand = moved_operand(r, operand, result.size());
  return redo(r, node, result.size(), inputs, node.attrs);
}

/// The inputs of the first port are images, and any other has no more than one axis.
ValueId move_named_axes(Rewriter& r, const Node& node) {
  std::vector<ValueId> inputs = node.inputs;
  const auto images =
      std::span(inputs).first(node.op->inputs[0].arity == Port::Arity::kVariadic ? inputs.size() : 1);
  const auto is_moved = [&](ValueId part) { return channels_last_source(r, part) != kNoValue; };
  const auto has_layout = [&](ValueId other) { return other != kNoValue && r.rank(other) > 1; };
  if (2 * std::ranges::count_if(images, is_moved) < std::ssize(images) ||
      std::ranges::any_of(std::span(inputs).subspan(images.size()), has_layout))
    return kNoValue;
  const int rank = r.rank(images[0]);
  for (ValueId& part : images) part = to_channels_last(r, part);
  return redo(r, node, rank, inputs,
              with_axes_moved(*node.op, node.attrs, rank, [&](int axis) { return moved_axis(axis, rank); }));
}

/// Cancels a model's own change to channels-last at once, so that what follows sees through it.
ValueId cancel_view(Rewriter& r, const Node& view) {
  const ValueId source = channels_last_source(r, view.input(0));
  for (int axis = 0; source != kNoValue && axis < r.rank(source); ++axis) {
    const AxisFlow flow = follow_axis(r.graph(), view, 0, axis);
    if (!flow.elementwise || flow.output_axis != moved_axis(axis, r.rank(source))) return kNoValue;
  }
  return source;
}

}  // namespace

ValueId move_past_transpose(Rewriter& r, const Node& node) {
  // No view could turn back elements that are narrower than a byte.
  if (kSubByteTypes.contains(r.dtype(node.output()))) return kNoValue;
  if (node.op->pointwise) return move_pointwise(r, node);
  if (!node.op->named_axes.attribute.empty()) return move_named_axes(r, node);
  return node.op->view != nullptr ? cancel_view(r, node) : kNoValue;
}

}  // namespace weft
