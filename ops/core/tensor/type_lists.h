// Named lists of element types, and the macros that instantiate and pick a typed kernel over one:
//
//   template <class T> void scale(KernelContext& c) { ... }
//   BUILD_SINGLE_TEMPLATE(template void scale, (KernelContext&), WEFT_REAL_TYPES);
//   ...
//   BUILD_SINGLE_SELECTOR(c.dtype(), scale, (c), WEFT_REAL_TYPES);
//
// There are no two-type variants: importers insert casts, data moves by element size (WEFT_STORAGE_TYPES with
// storage_dtype), and half types compute through float.
#pragma once

#include "base/error.h"
#include "ops/core/tensor/dtype.h"

// clang-format off
#define WEFT_REAL_TYPES(X, ...)     X(float, __VA_ARGS__) X(double, __VA_ARGS__)
#define WEFT_HALF_TYPES(X, ...)     X(::weft::Float16, __VA_ARGS__) X(::weft::BFloat16, __VA_ARGS__)
#define WEFT_COMPLEX_TYPES(X, ...)  X(::weft::Complex64, __VA_ARGS__) X(::weft::Complex128, __VA_ARGS__)
#define WEFT_INDEX_TYPES(X, ...)    X(int32_t, __VA_ARGS__) X(int64_t, __VA_ARGS__)
#define WEFT_SIGNED_TYPES(X, ...)   X(int8_t, __VA_ARGS__) X(int16_t, __VA_ARGS__) WEFT_INDEX_TYPES(X, __VA_ARGS__)
#define WEFT_UNSIGNED_TYPES(X, ...) X(uint8_t, __VA_ARGS__) X(uint16_t, __VA_ARGS__) X(uint32_t, __VA_ARGS__) \
                                    X(uint64_t, __VA_ARGS__)
#define WEFT_INTEGER_TYPES(X, ...)  WEFT_SIGNED_TYPES(X, __VA_ARGS__) WEFT_UNSIGNED_TYPES(X, __VA_ARGS__)
#define WEFT_FLOAT_TYPES(X, ...)    WEFT_HALF_TYPES(X, __VA_ARGS__) WEFT_REAL_TYPES(X, __VA_ARGS__)
#define WEFT_BLAS_TYPES(X, ...)     WEFT_REAL_TYPES(X, __VA_ARGS__) WEFT_COMPLEX_TYPES(X, __VA_ARGS__)
#define WEFT_ORDERED_TYPES(X, ...)  WEFT_INTEGER_TYPES(X, __VA_ARGS__) WEFT_FLOAT_TYPES(X, __VA_ARGS__)
#define WEFT_NUMERIC_TYPES(X, ...)  WEFT_ORDERED_TYPES(X, __VA_ARGS__) WEFT_COMPLEX_TYPES(X, __VA_ARGS__)
#define WEFT_ALL_TYPES(X, ...)      X(bool, __VA_ARGS__) WEFT_NUMERIC_TYPES(X, __VA_ARGS__)
#define WEFT_STORAGE_TYPES(X, ...)  WEFT_UNSIGNED_TYPES(X, __VA_ARGS__) X(::weft::Complex128, __VA_ARGS__)
// clang-format on

#define WEFT_INSTANTIATE_ONE(Type, declaration, parameters) declaration<Type> parameters;
#define BUILD_SINGLE_TEMPLATE(declaration, parameters, TYPES) \
  TYPES(WEFT_INSTANTIATE_ONE, declaration, parameters) static_assert(true)

#define WEFT_SELECT_ONE(Type, function, arguments) \
  case ::weft::kDTypeOf<Type>: function<Type> arguments; break;
/// `function` may carry a prefix, as in `return sum` or `total = sum`.
#define BUILD_SINGLE_SELECTOR(dtype, function, arguments, TYPES)                   \
  switch (const ::weft::DType weft_selected = (dtype); weft_selected) {            \
    TYPES(WEFT_SELECT_ONE, function, arguments)                                    \
    default: ::weft::fail_for_missing_kernel(weft_selected, WEFT_TYPE_SET(TYPES)); \
  }                                                                                \
  static_assert(true)

#define WEFT_LIST_ONE(Type, ...) ::weft::kDTypeOf<Type>,
#define WEFT_TYPE_SET(TYPES) (::weft::TypeSet{TYPES(WEFT_LIST_ONE, )})

namespace weft {

constexpr TypeSet kRealTypes = WEFT_TYPE_SET(WEFT_REAL_TYPES);
constexpr TypeSet kHalfTypes = WEFT_TYPE_SET(WEFT_HALF_TYPES);
constexpr TypeSet kComplexTypes = WEFT_TYPE_SET(WEFT_COMPLEX_TYPES);
constexpr TypeSet kIndexTypes = WEFT_TYPE_SET(WEFT_INDEX_TYPES);
constexpr TypeSet kSignedTypes = WEFT_TYPE_SET(WEFT_SIGNED_TYPES);
constexpr TypeSet kUnsignedTypes = WEFT_TYPE_SET(WEFT_UNSIGNED_TYPES);
constexpr TypeSet kIntegerTypes = WEFT_TYPE_SET(WEFT_INTEGER_TYPES);
constexpr TypeSet kFloatTypes = WEFT_TYPE_SET(WEFT_FLOAT_TYPES);
constexpr TypeSet kBlasTypes = WEFT_TYPE_SET(WEFT_BLAS_TYPES);
constexpr TypeSet kOrderedTypes = WEFT_TYPE_SET(WEFT_ORDERED_TYPES);
constexpr TypeSet kNumericTypes = WEFT_TYPE_SET(WEFT_NUMERIC_TYPES);
constexpr TypeSet kAllTypes = WEFT_TYPE_SET(WEFT_ALL_TYPES);

constexpr TypeSet kFloat8Types = {DType::kFloat8E4M3FN, DType::kFloat8E4M3FNUZ, DType::kFloat8E5M2,
                                  DType::kFloat8E5M2FNUZ, DType::kFloat8E8M0};
constexpr TypeSet kSubByteTypes = {DType::kFloat4E2M1, DType::kInt4, DType::kUInt4, DType::kInt2,
                                   DType::kUInt2};
/// What an op that moves whole elements can take.
constexpr TypeSet kMovableTypes = kAllTypes | kFloat8Types;
constexpr TypeSet kEveryType = kMovableTypes | kSubByteTypes;
/// Strings are in none of the sets above: only the ops that say so take them, and only on the CPU.
constexpr TypeSet kStringType = {DType::kString};

[[noreturn]] inline void fail_for_missing_kernel(DType dtype, TypeSet available) {
  fail(ErrorCode::kUnsupported, "no kernel for ", dtype, "; expected one of ", available);
}

}  // namespace weft
