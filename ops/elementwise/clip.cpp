#include <limits>

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/declare.h"
#include "ops/elementwise/type_lists.h"

namespace weft {
namespace {

template <class T>
void clip_each(KernelContext& c) {
  const bool has_low = c.has_input(1);
  const bool has_high = c.has_input(2);
  for_each_run(c.output(), c.inputs(), c.workers(), [&](const Run& run) {
    T* y = run.output<T>();
    for (int64_t i = 0; i < run.count; ++i) {
      const T x = run.input<T>(0)[i];
      const T raised = has_low ? larger(x, run.input<T>(1)[i]) : x;
      y[i] = has_high ? smaller(raised, run.input<T>(2)[i]) : raised;
    }
  });
}

/// The one number of a float32 bound, or a NaN if it has several.
float single_bound(const KernelContext& c, int index, float if_absent) {
  if (!c.has_input(index)) return if_absent;
  return c.input(index).size() == 1 ? *c.input(index).data<float>() : std::numeric_limits<float>::quiet_NaN();
}

void clip(KernelContext& c) {
  if (c.dtype() == DType::kFloat32) {
    const float low = single_bound(c, 1, -std::numeric_limits<float>::infinity());
    const float high = single_bound(c, 2, std::numeric_limits<float>::infinity());
    if (!is_nan(low) && !is_nan(high)) {
      run_vectors(c, simd::Unary::kClip, low, high);
      return;
    }
  }
  BUILD_SINGLE_SELECTOR(c.dtype(), clip_each, (c), WEFT_ORDINAL_TYPES);
}

}  // namespace

WEFT_DECLARE_OP(clip) {
  op.doc("min(max(x, low), high), leaving out a bound that is absent. All three broadcast.")
      .types(kT, kOrderedTypes)
      .input("x", kT)
      .optional_input("low", kT)
      .optional_input("high", kT)
      .output("y", kT)
      .shape(broadcast_shape)
      .strided()
      .widens_halves()
      .in_place()
      .cpu(clip);
}

}  // namespace weft
