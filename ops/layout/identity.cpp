#include "ops/core/op.h"

namespace weft {

WEFT_DECLARE_OP(identity) {
  op.doc("Its input, unchanged. Also passes sequences and optionals.")
      .input("x", kAnyValue)
      .output("y", kAnyValue)
      .shape([](ShapeContext& c) { c.output() = c.input(0); })
      .view([](const ViewRequest& request) -> std::optional<View> { return View{request.input_strides}; });
}

}  // namespace weft
