#include "ops/core/loops/strided.h"
#include "ops/core/op.h"

namespace weft {

WEFT_DECLARE_OP(copy) {
  op.doc("A dense, row-major copy of its input.")
      .types(kT, kEveryType | kStringType)
      .input("x", kT)
      .output("y", kT)
      .shape(same_shape)
      .joins()
      .cpu([](KernelContext& c) {
        if (c.input().bytes() != c.output().bytes()) copy_elements(c.input(), c.output(), c.workers());
      });
}

}  // namespace weft
