#include "ops/conv/layout.h"

namespace weft {
namespace {

AxisFlow flow_through_window(const ShapeContext& c, int axis) {
  const Attributes& attrs = c.attrs();
  const Layout layout = layout_of(attrs);
  const bool pools = attrs.has("kernel");
  if (axis == 0 || axis == channel_axis(layout, c.rank())) return {axis, axis == 0 || pools};
  // Padding to the same size depends on the size, and a transposed window slides over the output.
  if (attrs.get_string("autoPad") != "none" || c.op().find_attr("outputPadding") != nullptr) return {axis};
  const int spatial = axis - (layout == kChannelsFirst ? 2 : 1);
  const int64_t size = pools ? attrs.get_ints("kernel")[spatial] : c.shape(1)[2 + spatial].value();
  const WindowAxis given = given_axis(attrs, spatial, c.rank() - 2, size);
  return {axis, false, SlidingWindow{size, given.stride, given.dilation, given.pad_before, given.pad_after}};
}

}  // namespace

OpBuilder& layout_attr(OpBuilder& op) {
  return op.choice_attr("layout", {layout_name(kChannelsFirst), layout_name(kChannelsLast)})
      .axis_flow(flow_through_window);
}

Layout layout_of(const Attributes& attrs) {
  return attrs.get_string("layout") == layout_name(kChannelsLast) ? kChannelsLast : kChannelsFirst;
}

std::string_view layout_name(Layout layout) {
  return layout == kChannelsLast ? "channelsLast" : "channelsFirst";
}

Shape layout_order(int rank, Layout target) {
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  std::rotate(order.begin() + 1, order.begin() + (target == kChannelsFirst ? rank - 1 : 2), order.end());
  return order;
}

}  // namespace weft
