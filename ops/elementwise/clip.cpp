#include <array>
#include <cmath>

#include "ops/core/fork.h"
#include "ops/core/op.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/type_lists.h"
#include "ops/simd/elementwise.h"

namespace weft {
namespace {

template <class T>
void clip_each(const Run& run, const void* /*parameters*/) {
  const RunInput<T> x = run.input<T>(0);
  const RunInput<T> low = run.input<T>(1);
  const RunInput<T> high = run.input<T>(2);
  for (int64_t i = 0; i < run.count; ++i) {
    const T raised = low.data != nullptr ? larger(x[i], low[i]) : x[i];
    run.output<T>()[i] = high.data != nullptr ? smaller(raised, high[i]) : raised;
  }
}

template <class T>
ElementLoop plain_clip() {
  return ElementLoop(clip_each<T>);
}

/// An infinity stands in for an absent bound.
void clip_floats(const Run& run, const void* /*parameters*/) {
  const ElementLoop& loop = made_once([] { return simd::vector_loop("clip"); });
  std::array<float, 2> infinities{-INFINITY, INFINITY};
  Run bounded = run;
  for (const int bound : {0, 1}) {
    if (run.data[2 + bound] != nullptr) continue;
    bounded.data[2 + bound] = reinterpret_cast<std::byte*>(&infinities[bound]);
    bounded.steps[2 + bound] = bounded.row_bytes[2 + bound] = 0;
  }
  loop(bounded);
}

ElementLoop clipping_loop(const LoopRequest& request) {
  if (request.dtype() == DType::kFloat32) return ElementLoop(clip_floats, ElementLoop::Rows::kAll);
  BUILD_SINGLE_SELECTOR(request.dtype(), return plain_clip, (), WEFT_ORDINAL_TYPES);
}

}  // namespace

WEFT_DECLARE_OP(clip) {
  op.doc("min(max(x, low), high), leaving out a bound that is absent. All three broadcast.")
      .types(kT, kOrderedTypes)
      .input("x", kT)
      .optional_input("low", kT)
      .optional_input("high", kT)
      .output("y", kT)
      .pointwise(clipping_loop)
      .widens_halves();
}

}  // namespace weft
