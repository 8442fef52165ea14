// Half types are computed on as floats.
#pragma once

#include "ops/core/tensor/type_lists.h"

#define WEFT_SINGLE_AND_HALF_TYPES(X, ...) WEFT_HALF_TYPES(X, __VA_ARGS__) X(float, __VA_ARGS__)

namespace weft::cuda {

template <class T>
WEFT_HOST_DEVICE Widened<T> widen(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, Float16>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
  } else
#endif
    return static_cast<Widened<T>>(x);
}

template <class T>
WEFT_HOST_DEVICE T narrow(Widened<T> x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, Float16>) {
    Float16 half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
    return half;
  } else
#endif
    return static_cast<T>(x);
}

/// As a float32 or a half would hold it.
WEFT_HOST_DEVICE inline float rounded_to(DType dtype, float x) {
  if (dtype == DType::kFloat32) return x;
  return dtype == DType::kFloat16 ? widen(narrow<Float16>(x)) : widen(narrow<BFloat16>(x));
}

}  // namespace weft::cuda
