#include <cstring>

#include "ops/core/op.h"
#include "ops/simd/elementwise.h"

namespace weft {
namespace {

// Bytes are moved as they are: a complex64 is less aligned than the integer of its size.
template <class T>
void choose(const Run& run, const void* /*parameters*/) {
  const RunInput<bool> condition = run.input<bool>(0);
  const RunInput<T> a = run.input<T>(1);
  const RunInput<T> b = run.input<T>(2);
  T* y = run.output<T>();
  for (int64_t i = 0, count = run.count; i < count; ++i) {
    std::memmove(y + i, condition[i] ? a.data + i * a.step : b.data + i * b.step, sizeof(T));
  }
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
      .types(kT, kMovableTypes)
      .input("condition", DType::kBool)
      .input("a", kT)
      .input("b", kT)
      .output("y", kT)
      .pointwise(choosing_loop);
}

}  // namespace weft
