#include <cstring>

#include "ops/elementwise/declare.h"

namespace weft {
namespace {

// Bytes are moved as they are: a complex64 is less aligned than the integer of its size.
template <class T>
void choose(const Run& run) {
  const RunInput<bool> condition = run.input<bool>(0);
  const RunInput<T> a = run.input<T>(1);
  const RunInput<T> b = run.input<T>(2);
  T* y = run.output<T>();
  for (int64_t i = 0, count = run.count; i < count; ++i) {
    std::memmove(y + i, condition[i] ? a.data + i * a.step : b.data + i * b.step, sizeof(T));
  }
}

template <>
void choose<uint32_t>(const Run& run) {
  simd::select(source<bool>(run, 0), source<float>(run, 1), source<float>(run, 2), run.output<float>(),
               run.count);
}

void where(KernelContext& c) {
  for_each_run(c.output(), c.inputs(), c.workers(), [dtype = storage_dtype(c.dtype(1))](const Run& run) {
    BUILD_SINGLE_SELECTOR(dtype, choose, (run), WEFT_STORAGE_TYPES);
  });
}

}  // namespace

WEFT_DECLARE_OP(where) {
  op.doc("a where the condition holds, else b. All three broadcast.")
      .types(kT, kMovableTypes)
      .input("condition", DType::kBool)
      .input("a", kT)
      .input("b", kT)
      .output("y", kT)
      .shape(broadcast_shape)
      .strided()
      .in_place()
      .cpu(where);
}

}  // namespace weft
