// Between complex tensors and the pairs of reals that stand for them in formats with no complex dtype.
#include "ops/core/loops/strided.h"
#include "ops/core/op.h"

namespace weft {
namespace {

// Both forms have the same bytes.
void copy_bytes(KernelContext& c) {
  copy_elements(c.input(), Tensor(c.dtype(), c.input().shape(), c.output().bytes()), c.workers());
}

}  // namespace

WEFT_DECLARE_OP(asReal) {
  op.doc("The real and imaginary parts of each element, along a new last axis of size 2.")
      .types(kT, kComplexTypes)
      .input("x", kT)
      .output("pairs", real_of(kT))
      .shape([](ShapeContext& c) {
        Dims dims = c.shape();
        dims.push_back(2);
        return dims;
      })
      .axis_flow([](const ShapeContext& /*c*/, int axis) { return AxisFlow{axis, true}; })
      .strided()
      .cpu(copy_bytes);
}

WEFT_DECLARE_OP(asComplex) {
  op.doc("The inverse of `asReal`.")
      .types(kT, kRealTypes)
      .input("pairs", kT)
      .output("y", complex_of(kT))
      .shape([](ShapeContext& c) {
        require(c.rank() > 0 && !differs(c.shape().back(), 2), "input 'pairs' has the shape ", c.shape(),
                "; expected a last axis of size 2");
        return c.shape().slice(0, c.rank() - 1);
      })
      .axis_flow([](const ShapeContext& c, int axis) {
        return axis < c.rank() - 1 ? AxisFlow{axis, true} : AxisFlow{};
      })
      .strided()
      .cpu(copy_bytes);
}

}  // namespace weft
