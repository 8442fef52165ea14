#include <algorithm>

#include "ops/core/op.h"
#include "ops/core/strided.h"
#include "ops/simd/spectrum.h"

namespace weft {
namespace {

template <class T>
void square_magnitudes(KernelContext& c) {
  for_each_run(c.output(), c.inputs(), c.workers(), [](const Run& run) {
    auto* y = run.output<RealOf<T>>();
    const RunInput<T> x = run.input<T>();
    simd::squared_magnitude(x.data, y, x.step == 0 ? 1 : run.count);
    if (x.step == 0) std::fill(y + 1, y + run.count, y[0]);
  });
}

BUILD_SINGLE_TEMPLATE(template void square_magnitudes, (KernelContext&), WEFT_COMPLEX_TYPES);

}  // namespace

WEFT_DECLARE_OP(squaredMagnitude) {
  op.doc("re² + im² of each element: the power of a spectrum.")
      .types(kT, kComplexTypes)
      .input("x", kT)
      .output("y", real_of(kT))
      .shape(same_shape)
      .strided()
      .internal()
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.dtype(), square_magnitudes, (c), WEFT_COMPLEX_TYPES);
      });
}

}  // namespace weft
