#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "weft/weft.h"

namespace weft::ort {

/// OrtErrorCode.
enum class Code : int32_t {  // NOLINT(performance-enum-size): the ABI's
  kOk = 0,
  kFail = 1,
  kInvalidArgument = 2,
  kNoSuchFile = 3,
  kInvalidProtobuf = 7,
  kNotImplemented = 9,
  kInvalidGraph = 10,
  kProviderFail = 11,
};

struct Status : std::runtime_error {
  Status(Code kind, const std::string& message) : std::runtime_error(message), code(kind) {}

  Code code;
};

/// For the caller to release.
Status* status_of_current_exception() noexcept;

/// Throws what a call of Weft has reported.
void check(weft_status status);
[[noreturn]] void fail_as_missing(const std::string& what);

inline void require(bool condition, const char* message) {
  if (!condition) throw Status(Code::kInvalidArgument, message);
}

template <class T>
T* non_null(T* pointer) {
  require(pointer != nullptr, "an argument is null");
  return pointer;
}

}  // namespace weft::ort
