#include "ops/index/order_keys.h"

#include "ops/core/loops/checkpoint.h"
#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

template <class T>
void write_keys(const Tensor& x, int64_t first, int64_t step, int64_t count, uint64_t* keys) {
  const T* elements = x.data<T>() + first;
  for_each_index(count, [=](int64_t i) { keys[i] = order_key(elements[i * step]); });
}

}  // namespace

void order_keys(const Tensor& x, int64_t first, int64_t step, int64_t count, uint64_t* keys) {
  const DType dtype = x.dtype() == DType::kBool ? DType::kUInt8 : x.dtype();
  BUILD_SINGLE_SELECTOR(dtype, write_keys, (x, first, step, count, keys), WEFT_ORDERED_TYPES);
}

}  // namespace weft
