#pragma once

#include <cmath>
#include <type_traits>

#include "ops/core/strings.h"

namespace weft {

/// The order of findKeys: strings by their bytes, and NaN after every number.
template <class T>
WEFT_HOST_DEVICE bool key_precedes(T a, T b) {
  if constexpr (std::is_same_v<T, String>) {
    return text_of(a) < text_of(b);
  } else if constexpr (std::is_floating_point_v<T>) {
    return a < b || (std::isnan(b) && !std::isnan(a));
  } else {
    return a < b;
  }
}

}  // namespace weft

#define WEFT_NUMERIC_KEY_TYPES(X, ...) WEFT_REAL_TYPES(X, __VA_ARGS__) X(int64_t, __VA_ARGS__)
#define WEFT_KEY_TYPES(X, ...) WEFT_NUMERIC_KEY_TYPES(X, __VA_ARGS__) X(::weft::String, __VA_ARGS__)
