#include "ops/index/order_keys.h"

#include <cmath>

#include "ops/core/checkpoint.h"
#include "ops/core/type_lists.h"

namespace weft {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63U;

template <class T>
uint64_t key_of(T element) {
  if constexpr (std::is_unsigned_v<T>) {
    return element;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(int64_t{element}) ^ kSignBit;
  } else {
    const double number = static_cast<double>(element) + 0.0;  // The sum is never -0.
    const auto bits = bits_as<uint64_t>(number);
    return std::isnan(number) ? UINT64_MAX : number < 0 ? ~bits : bits | kSignBit;
  }
}

template <class T>
void write_keys(const Tensor& x, int64_t first, int64_t step, int64_t count, uint64_t* keys) {
  const T* elements = x.data<T>() + first;
  for_each_index(count, [=](int64_t i) { keys[i] = key_of(elements[i * step]); });
}

}  // namespace

void order_keys(const Tensor& x, int64_t first, int64_t step, int64_t count, uint64_t* keys) {
  const DType dtype = x.dtype() == DType::kBool ? DType::kUInt8 : x.dtype();
  BUILD_SINGLE_SELECTOR(dtype, write_keys, (x, first, step, count, keys), WEFT_ORDERED_TYPES);
}

}  // namespace weft
