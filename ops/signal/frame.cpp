#include "ops/core/op.h"
#include "ops/signal/framing.h"

namespace weft {

WEFT_DECLARE_OP(frame) {
  op.doc(
        "Cuts `axis` into frames of `length` samples that start `hop` apart: it becomes the two axes "
        "[frames, length]. Samples after the last whole frame are dropped.")
      .types(kT, kMovableTypes)
      .input("x", kT)
      .output("frames", kT)
      .required_attr("length", AttrType::kInt)
      .required_attr("hop", AttrType::kInt)
      .attr("axis", -1)
      .shape([](ShapeContext& c) {
        const int64_t length = positive_attr(c.attrs(), "length");
        Dims dims = c.shape();
        dims[c.axis()] = frame_count(dims[c.axis()], length, positive_attr(c.attrs(), "hop"));
        dims.insert(c.axis() + 1, length);
        return dims;
      })
      .axis_flow([](const ShapeContext& c, int axis) -> AxisFlow {
        if (axis != c.axis()) return {axis < c.axis() ? axis : axis + 1, true};
        return {axis, false, SlidingWindow{c.attrs().get_int("length"), c.attrs().get_int("hop"), 1, 0, 0}};
      })
      .view([](const ViewRequest& request) -> std::optional<View> {
        const int axis = normalize_axis(request.attrs.get_int("axis"), request.input_shape.size());
        return View{framed_strides(request.input_strides, axis, request.output_shape[axis],
                                   request.attrs.get_int("hop"))};
      });
}

}  // namespace weft
