// What every function of the C API does at the border: check its arguments, and turn exceptions into
// statuses.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/error.h"
#include "ops/core/tensor/tensor.h"
#include "runtime/device/memory.h"
#include "runtime/model.h"
#include "weft/weft.h"

namespace weft::capi {

/// The status for the exception being handled, whose message becomes this thread's weft_last_error.
weft_status report_current_exception() noexcept;

template <class Work>
weft_status guarded(const Work& work) noexcept {
  try {
    work();
    return WEFT_OK;
  } catch (...) {
    return report_current_exception();
  }
}

template <class T>
T* non_null(T* pointer, std::string_view argument) {
  require(pointer != nullptr, "the argument '", argument, "' is null");
  return pointer;
}

/// A caller's size-tagged struct, from an older or a newer header: fields that it lacks are zero.
template <class Struct>
Struct read_tagged(const Struct& given, size_t first_size, std::string_view name) {
  constexpr size_t kLargest = 4096;
  require(given.struct_size >= first_size && given.struct_size <= kLargest, name, ".struct_size is ",
          given.struct_size, "; expected sizeof(", name, ")");
  const auto* bytes = reinterpret_cast<const unsigned char*>(&given);
  const size_t known = std::min(given.struct_size, sizeof(Struct));
  require(std::all_of(bytes + known, bytes + given.struct_size, [](unsigned char byte) { return byte == 0; }),
          ErrorCode::kUnsupported, name, " sets a field that this version of Weft does not have");
  Struct copy{};
  std::memcpy(&copy, bytes, known);
  return copy;
}

DType to_dtype(weft_dtype dtype);
Shape to_shape(int32_t rank, const int64_t* sizes);
Memory to_memory(int32_t device_type);

/// A tensor, and where its elements lie.
struct Located {
  Tensor tensor;
  Memory memory = Memory::kHost;
  int32_t gpu = 0;
};

/// Checks everything that can be checked of a caller's tensor.
Located to_located(const weft_tensor& tensor, std::shared_ptr<const Storage> owner = nullptr);
/// Fails if the tensor is on another GPU than the model.
void check_reachable(const Located& located, const Model& model);
/// A description that points into `tensor`.
weft_tensor from_tensor(const Tensor& tensor, Memory memory = Memory::kHost, int32_t gpu = 0);

}  // namespace weft::capi
