#include "ops/core/axes.h"

#include <algorithm>
#include <numeric>

#include "ops/core/op_def.h"

namespace weft {
namespace {

Ints axes_named(const NamedAxes& named, const Attributes& attrs, int rank) {
  const Attribute* given = attrs.find(named.attribute);
  if (given == nullptr) {
    Ints first(named.counted_by.empty() ? rank : attrs.get_ints(named.counted_by).size());
    std::iota(first.begin(), first.end(), 0);
    return first;
  }
  Ints axes = given->type() == AttrType::kInt ? Ints{given->as_int()}
                                              : Ints(given->as_ints().begin(), given->as_ints().end());
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  return axes;
}

AxisFlow follow_named(const ShapeContext& c, int axis) {
  const NamedAxes& named = c.op().named_axes;
  const Ints axes = axes_named(named, c.attrs(), c.rank());
  const bool is_named = std::ranges::count(axes, axis) > 0;
  if (named.kept_by.empty() || c.attrs().get_bool(named.kept_by)) return {axis, !is_named};
  if (is_named) return {};
  return {axis - static_cast<int>(std::ranges::count_if(axes, [&](int64_t other) { return other < axis; })),
          true};
}

}  // namespace

AxisFlow follow_axis(const ShapeContext& c, int input, int axis) {
  const OpDef& op = c.op();
  if (op.pointwise) return {axis + c.output().rank() - c.rank(input), true};
  if (&op.input_port(input) != op.inputs.data() || c.attrs().has(kEpilogue) || c.attrs().has(kPrologue))
    return {};
  if (op.axis_flow != nullptr) return op.axis_flow(c, axis);
  return op.named_axes.attribute.empty() ? AxisFlow{} : follow_named(c, axis);
}

Attributes with_axes_moved(const OpDef& op, Attributes attrs, int rank, FunctionRef<int(int axis)> moved) {
  const std::string_view name = op.named_axes.attribute;
  Ints axes = axes_named(op.named_axes, attrs, rank);
  for (int64_t& axis : axes) axis = moved(static_cast<int>(axis));
  return std::move(
      attrs.set(name, op.find_attr(name)->type == AttrType::kInt ? Attribute(axes[0]) : Attribute(axes)));
}

}  // namespace weft
