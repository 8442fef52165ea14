#pragma once

#include <cmath>
#include <cstdint>

#include "ops/core/tensor/tensor.h"

namespace weft {

/// An unsigned number that compares as the element does, so that one sort serves every dtype. -0 equals 0,
/// and all NaNs are equal and above infinity.
template <class T>
WEFT_HOST_DEVICE auto order_key(T element) {
  using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  constexpr Key kSignBit = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_unsigned_v<T>) {
    return Key{element};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(std::make_signed_t<Key>{element}) ^ kSignBit;
  } else {
    const Widened<T> number = element;
    const Key bits = bits_as<Key>(number) == kSignBit ? 0 : bits_as<Key>(number);
    return std::isnan(number) ? ~Key{0} : (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
  }
}

/// The keys of `count` elements of a bool, integer or float tensor, `step` apart from `first` on.
void order_keys(const Tensor& x, int64_t first, int64_t step, int64_t count, uint64_t* keys);

}  // namespace weft
