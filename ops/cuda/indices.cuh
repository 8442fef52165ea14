#pragma once

#include "ops/cuda/queue.h"

namespace weft::cuda {

/// A dense int32 or int64 tensor. One branch that all threads take alike is cheaper than two kernels.
class Indices {
 public:
  explicit Indices(const Tensor& tensor) : data_(tensor.bytes()), wide_(tensor.dtype() == DType::kInt64) {}

  WEFT_HOST_DEVICE int64_t operator[](int64_t at) const {
    return wide_ ? static_cast<const int64_t*>(data_)[at] : static_cast<const int32_t*>(data_)[at];
  }

  WEFT_HOST_DEVICE void set(int64_t at, int64_t index) const {
    if (wide_) {
      static_cast<int64_t*>(data_)[at] = index;
    } else {
      static_cast<int32_t*>(data_)[at] = static_cast<int32_t>(index);
    }
  }

 private:
  void* data_;
  bool wide_;
};

/// For lengths[entry], which is `value`, of sequences that have `size` steps.
inline std::string bad_length(const Fault& fault) {
  return str("lengths[", fault.entry, "] is ", fault.value, "; expected 0 to ", fault.size);
}

}  // namespace weft::cuda
