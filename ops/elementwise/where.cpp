#include <cstring>

#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/elementwise/dense_runs.h"
#include "ops/simd/math/elementwise.h"

namespace weft {
namespace {

// Bytes are moved as they are: a complex64 is less aligned than the integer of its size.
template <class T>
void choose_dense(const Run& run, const void* /*parameters*/) {
  vectorized([condition = run.input<uint8_t>(0).data, a = run.data[2], b = run.data[3], y = run.data[0],
              count = run.count] {
    WEFT_LANES for (int64_t i = 0; i < count; ++i) {
      const T first = load_unaligned<T>(a, i);
      const T second = load_unaligned<T>(b, i);
      store_unaligned(condition[i] != 0 ? first : second, y, i);
    }
  });
}

template <class T>
void choose(const Run& run, const void* /*parameters*/) {
  in_dense_runs(run, {sizeof(T), 1, sizeof(T), sizeof(T)}, choose_dense<T>, nullptr);
}

template <class T>
ElementLoop plain_choice() {
  return ElementLoop(choose<T>);
}

ElementLoop choosing_loop(const LoopRequest& request) {
  // It only moves bits, so the loop on floats serves every type of their size.
  if (element_size(request.output) == sizeof(float)) return simd::vector_loop("where");
  BUILD_SINGLE_SELECTOR(storage_dtype(request.output), return plain_choice, (), WEFT_STORAGE_TYPES);
}

}  // namespace

WEFT_DECLARE_OP(where) {
  op.doc("a where the condition holds, else b. All three broadcast.")
      .types(kT, kMovableTypes | kStringType)
      .input("condition", DType::kBool)
      .input("a", kT)
      .input("b", kT)
      .output("y", kT)
      .pointwise(choosing_loop);
}

}  // namespace weft
