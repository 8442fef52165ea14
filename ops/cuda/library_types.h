// Dtypes and numbers as NVIDIA's libraries take them.
#pragma once

#include <library_types.h>

#include "ops/core/tensor/type_lists.h"

namespace weft::cuda {

inline cudaDataType library_type(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return CUDA_R_16F;
    case DType::kBFloat16: return CUDA_R_16BF;
    case DType::kFloat32: return CUDA_R_32F;
    case DType::kFloat64: return CUDA_R_64F;
    case DType::kComplex64: return CUDA_C_32F;
    case DType::kComplex128: return CUDA_C_64F;
    default: fail_for_missing_kernel(dtype, kBlasTypes | kHalfTypes);
  }
}

/// An alpha or beta in host memory, for tensors of `dtype`: in double precision if they are, else in single.
class Coefficient {
 public:
  Coefficient(DType dtype, Complex128 value)
      : wide_(value),
        narrow_(static_cast<float>(value.re), static_cast<float>(value.im)),
        is_wide_(real_dtype(dtype) == DType::kFloat64) {}

  const void* address() const { return is_wide_ ? static_cast<const void*>(&wide_) : &narrow_; }

 private:
  alignas(16) Complex128 wide_;
  Complex64 narrow_;
  bool is_wide_;
};

}  // namespace weft::cuda
