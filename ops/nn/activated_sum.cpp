#include "ops/conv/activation_attr.h"
#include "ops/core/op.h"
#include "ops/core/strided.h"

namespace weft {
namespace {

void activated_sum(KernelContext& c) {
  const simd::Activation activation = activation_of(c.attrs());
  const bool has_third = c.has_input(2);
  for_each_run(c.output(), c.inputs(), c.workers(), [&](const Run& run) {
    auto* y = run.output<float>();
    for (int64_t i = 0; i < run.count; ++i) {
      const float sum = run.input<float>(0)[i] + run.input<float>(1)[i];
      y[i] = has_third ? sum + run.input<float>(2)[i] : sum;
    }
    simd::activate(activation, y, 1, run.count, run.count);
  });
}

}  // namespace

WEFT_DECLARE_OP(activatedSum) {
  op.doc("activation(a + b + c), all of which broadcast: what follows a product or a convolution on a GPU.")
      .types(kT, kHalfTypes | TypeSet{DType::kFloat32})
      .input("a", kT)
      .input("b", kT)
      .optional_input("c", kT)
      .output("y", kT)
      .optional_attr("activation", AttrType::kFloats)
      .shape([](ShapeContext& c) {
        activation_of(c.attrs());
        return broadcast_shape(c);
      })
      .internal()
      .strided()
      .widens_halves()
      .in_place()
      .cpu(activated_sum);
}

}  // namespace weft
