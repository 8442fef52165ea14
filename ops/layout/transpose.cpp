#include <algorithm>

#include "ops/core/op.h"

namespace weft {
namespace {

template <class T>
PerAxis<T> permute(const PerAxis<T>& items, const Attributes& attrs) {
  PerAxis<T> result;
  if (!attrs.has("perm")) {
    for (int axis = items.size() - 1; axis >= 0; --axis) result.push_back(items[axis]);
    return result;
  }
  for (const int64_t axis : attrs.get_ints("perm"))
    result.push_back(items[normalize_axis(axis, items.size())]);
  return result;
}

Dims transposed(ShapeContext& c) {
  if (!c.attrs().has("perm")) return permute(c.shape(), c.attrs());
  const Shape order(c.attrs().get_ints("perm"));
  axis_flags(order, order.size());  // Refuses a repeated axis.
  return permute(c.shape_of_rank(0, order.size()), c.attrs());
}

AxisFlow transposed_axis(const ShapeContext& c, int axis) {
  auto is_followed = PerAxis<bool>::filled(c.rank(), false);
  is_followed[axis] = true;
  is_followed = permute(is_followed, c.attrs());
  return {static_cast<int>(std::ranges::find(is_followed, true) - is_followed.begin()), true};
}

}  // namespace

WEFT_DECLARE_OP(transpose) {
  op.doc("Reorders the axes: axis i of the result is axis `perm[i]` of the input. By default, reverses them.")
      .types(kT, kMovableTypes | kStringType)
      .input("x", kT)
      .output("y", kT)
      .optional_attr("perm", AttrType::kInts)
      .shape(transposed)
      .axis_flow(transposed_axis)
      .view([](const ViewRequest& request) -> std::optional<View> {
        return View{permute(request.input_strides, request.attrs)};
      });
}

}  // namespace weft
