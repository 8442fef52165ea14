#include "ops/core/op.h"

namespace weft {

WEFT_DECLARE_OP(broadcastTo) {
  op.doc("Broadcasts its input against `shape`, as if it were multiplied by ones of that shape.")
      .types(kT, kMovableTypes | kStringType)
      .input("x", kT)
      .output("y", kT)
      .required_attr("shape", AttrType::kInts)
      .shape([](ShapeContext& c) { return broadcast(c.shape(), Dims(c.symbolic_ints("shape"))); })
      .view([](const ViewRequest& request) -> std::optional<View> {
        return View{broadcast_strides(request.input_shape, request.input_strides, request.output_shape)};
      });
}

}  // namespace weft
