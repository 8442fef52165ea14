// Lists of the types that kernels compute on, which leave out the half types. See
// ops/core/tensor/type_lists.h.
#pragma once

#include "ops/core/tensor/type_lists.h"

// clang-format off
#define WEFT_BOOL_TYPE(X, ...)         X(bool, __VA_ARGS__)
#define WEFT_ORDINAL_TYPES(X, ...)     WEFT_INTEGER_TYPES(X, __VA_ARGS__) WEFT_REAL_TYPES(X, __VA_ARGS__)
#define WEFT_SORTABLE_TYPES(X, ...)    X(bool, __VA_ARGS__) WEFT_ORDINAL_TYPES(X, __VA_ARGS__)
#define WEFT_ARITHMETIC_TYPES(X, ...)  WEFT_ORDINAL_TYPES(X, __VA_ARGS__) WEFT_COMPLEX_TYPES(X, __VA_ARGS__)
#define WEFT_COMPUTED_TYPES(X, ...)    X(bool, __VA_ARGS__) WEFT_ARITHMETIC_TYPES(X, __VA_ARGS__)
// clang-format on

namespace weft {

/// A kernel for float serves the half types too.
constexpr TypeSet with_halves(TypeSet types) {
  return types.contains(DType::kFloat32) ? types | kHalfTypes : types;
}

}  // namespace weft
