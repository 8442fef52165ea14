#include <array>
#include <cmath>

#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/dense_runs.h"
#include "ops/elementwise/type_lists.h"
#include "ops/simd/math/elementwise.h"
#include "os/fork.h"

namespace weft {
namespace {

template <class T>
void clip_dense(const Run& run, const void* /*parameters*/) {
  vectorized([x = run.input<T>(0).data, low = run.input<T>(1).data, high = run.input<T>(2).data,
              y = run.output<T>(), count = run.count] {
    WEFT_LANES for (int64_t i = 0; i < count; ++i) y[i] = smaller(larger(x[i], low[i]), high[i]);
  });
}

/// The end of the range stands in for an absent bound.
template <class T>
void clip_run(const Run& run, const void* /*parameters*/) {
  using Limits = std::numeric_limits<T>;
  std::array<T, 2> ends{Limits::lowest(), Limits::max()};
  if constexpr (Limits::has_infinity) ends = {-Limits::infinity(), Limits::infinity()};
  Run bounded = run;
  for (const int bound : {0, 1}) {
    if (run.data[2 + bound] != nullptr) continue;
    bounded.data[2 + bound] = reinterpret_cast<std::byte*>(&ends[bound]);
    bounded.steps[2 + bound] = bounded.row_bytes[2 + bound] = 0;
  }
  if constexpr (std::is_same_v<T, float>) {
    made_once([] { return simd::vector_loop("clip"); })(bounded);
  } else {
    in_dense_runs(bounded, {sizeof(T), sizeof(T), sizeof(T), sizeof(T)}, clip_dense<T>, nullptr);
  }
}

template <class T>
ElementLoop clipping_loop_of() {
  return ElementLoop(clip_run<T>,
                     std::is_same_v<T, float> ? ElementLoop::Rows::kAll : ElementLoop::Rows::kOne);
}

ElementLoop clipping_loop(const LoopRequest& request) {
  BUILD_SINGLE_SELECTOR(request.dtype(), return clipping_loop_of, (), WEFT_ORDINAL_TYPES);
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
