// Elements whose dtype is known only when the kernel runs. A switch that all threads take alike is cheap, and
// a kernel for each pair of dtypes would take long to compile.
#pragma once

#include "ops/core/tensor/tensor.h"
#include "ops/cuda/halves.cuh"
#include "ops/elementwise/convert.h"

namespace weft::cuda {

WEFT_HOST_DEVICE inline uint8_t packed_element(const uint8_t* bytes, uint64_t at, unsigned bits) {
  return static_cast<uint8_t>(bytes[at * bits / 8] >> (at * bits % 8) & ((1U << bits) - 1));
}

/// Reads a tensor of any dtype whose Carrier is among `Carried`. Elements narrower than a byte are packed.
template <class... Carried>
class Reader {
 public:
  /// An absent tensor reads as zeros.
  explicit Reader(const Tensor& tensor)
      : data_(tensor.bytes()), dtype_(tensor.dtype()), bits_(tensor.defined() ? element_bits(dtype_) : 0) {}

  template <class To>
  WEFT_HOST_DEVICE To as(int64_t at) const {
#define WEFT_READ_AS(From, ...)                                    \
  case kDTypeOf<From>:                                             \
    if constexpr ((std::is_same_v<Carrier<From>, Carried> || ...)) \
      return weft::convert<To>(widen(element<From>(at)));          \
    break;
    switch (dtype_) {
      WEFT_EVERY_TYPE(WEFT_READ_AS, )
      default: break;
    }
#undef WEFT_READ_AS
    return {};
  }

 private:
  template <class T>
  WEFT_HOST_DEVICE T element(int64_t at) const {
    if constexpr (kSubByteTypes.contains(kDTypeOf<T>)) {
      return {packed_element(static_cast<const uint8_t*>(data_), at, bits_)};
    } else {
      return static_cast<const T*>(data_)[at];
    }
  }

  const void* data_;
  DType dtype_;
  unsigned bits_;
};

/// Writes elements of `dtype` by the rules of `cast`. One that is narrower than a byte takes a whole one: see
/// fill_packed.
struct Writer {
  template <class From>
  WEFT_HOST_DEVICE void set(int64_t at, From value) const {
#define WEFT_WRITE_AS(To, ...) \
  case kDTypeOf<To>: static_cast<To*>(data)[at] = weft::convert<To>(value, narrowing); break;
    switch (dtype) {
      WEFT_EVERY_TYPE(WEFT_WRITE_AS, )
      default: break;
    }
#undef WEFT_WRITE_AS
  }

  void* data;
  DType dtype;
  Narrowing narrowing;
};

}  // namespace weft::cuda
