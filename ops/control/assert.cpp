#include <algorithm>

#include "ops/core/copy.h"
#include "ops/core/op.h"

namespace weft {
namespace {

void check_conditions(KernelContext& c) {
  const std::string_view message = c.attrs().get_string("message");
  for (const Tensor& condition : c.inputs().subspan(1)) {
    const std::span flags(condition.data<bool>(), condition.size());
    if (std::find(flags.begin(), flags.end(), false) != flags.end())
      fail("the assertion failed", message.empty() ? "" : ": ", printable(message));
  }
  copy_elements(c.input(), c.output());
}

}  // namespace

WEFT_DECLARE_OP(assert) {
  op.doc("Passes `x` on if every element of the conditions is true, and otherwise fails with the `message`.")
      .types(kT, kEveryType | kStringType)
      .input("x", kT)
      .variadic_input("conditions", DType::kBool)
      .output("y", kT)
      .attr("message", "")
      .shape(same_shape)
      .cpu(check_conditions);
}

}  // namespace weft
