#include <algorithm>

#include "ops/core/loops/strided.h"
#include "ops/core/op.h"
#include "ops/ml/key_order.h"

namespace weft {
namespace {

template <class T>
void find_keys(KernelContext& c) {
  const std::span<const T> keys(c.input(1).data<T>(), c.input(1).size());
  const T* x = c.input().data<T>();
  auto* positions = c.output().data<int64_t>();
  c.parallel_ranges(c.input().size(), 2048, [&](int64_t begin, int64_t end, int /*worker*/) {
    std::transform(x + begin, x + end, positions + begin, [&](T wanted) {
      const auto found = std::ranges::partition_point(keys, [=](T key) { return key_precedes(key, wanted); });
      return found == keys.end() || key_precedes(wanted, *found) ? std::ssize(keys) : found - keys.begin();
    });
  });
}

void compare_strings(KernelContext& c) {
  const auto spread = [&](int input) {
    const Tensor dense = c.scratch_tensor(DType::kString, c.output().shape());
    copy_elements(c.input(input).broadcast_to(dense.shape()), dense, c.workers());
    return dense.data<String>();
  };
  const String* a = spread(0);
  const String* b = spread(1);
  bool* y = c.output().data<bool>();
  c.parallel_ranges(c.output().size(), 4096, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t i = begin; i < end; ++i) y[i] = text_of(a[i]) == text_of(b[i]);
  });
}

}  // namespace

WEFT_DECLARE_OP(findKeys) {
  op.doc(
        "The position of each element of `x` among `keys`, or the number of keys if it is not there. The "
        "keys must rise: strings by their bytes, and NaN, which finds itself, last.")
      .types(kT, WEFT_TYPE_SET(WEFT_KEY_TYPES))
      .input("x", kT)
      .input("keys", kT)
      .output("positions", DType::kInt64)
      .shape([](ShapeContext& c) {
        c.shape_of_rank(1, 1);
        return c.shape();
      })
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), find_keys, (c), WEFT_KEY_TYPES); });
}

WEFT_DECLARE_OP(equalStrings) {
  op.doc("Whether the strings of `a` and `b`, which broadcast, have the same bytes.")
      .input("a", DType::kString)
      .input("b", DType::kString)
      .output("y", DType::kBool)
      .shape(broadcast_shape)
      .strided()
      .cpu(compare_strings);
}

}  // namespace weft
