#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "base/text.h"

namespace weft {

enum class ErrorCode : uint8_t {
  kInvalidArgument = 1,  ///< A wrong input, attribute, option or call.
  kInvalidModel,         ///< A file that is damaged, or a graph that makes no sense.
  kUnsupported,          ///< A valid model that needs something which Weft lacks.
  kIo,
  kOutOfMemory,
  kLimit,  ///< A stated limit was passed.
  kCancelled,
  kDeadline,
  kDevice,
  kInternal,  ///< A fault in Weft.
};

/// Every failure that Weft reports. Callers add context on the way up: "model.onnx: node 'a' (add): ...".
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  ErrorCode code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }
  void add_context(const std::string& context);

 private:
  ErrorCode code_;
  std::string message_;
};

[[noreturn]] void throw_error(ErrorCode code, std::string message);
[[noreturn]] void throw_joined(ErrorCode code, std::initializer_list<TextPiece> pieces);

template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Pieces&... pieces) {
  throw_joined(code, {TextPiece(pieces)...});
}

template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Pieces&... pieces) {
  throw_joined(ErrorCode::kInvalidArgument, {TextPiece(pieces)...});
}

/// Fails unless `condition` holds. The pieces are evaluated either way: in a kernel, pass none that allocate.
template <class... Pieces>
void require(bool condition, const Pieces&... pieces) {
  if (!condition) [[unlikely]]
    fail(pieces...);
}

/// Runs `work`. If that fails, puts `describe()` in front of the message.
template <class Describe, class Work>
decltype(auto) with_context(const Describe& describe, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    error.add_context(describe());
    throw;
  }
}

/// From one of the nodes that were fused into another. It has named that node.
struct FusedNodeError : Error {
  explicit FusedNodeError(const Error& error) : Error(error) {}
};

/// As with_context, where `describe()` names a node that others may have been fused into.
template <class Describe, class Work>
void with_node_context(const Describe& describe, const Work& work) {
  try {
    work();
  } catch (const FusedNodeError& error) {
    throw_error(error.code(), error.what());
  } catch (Error& error) {
    error.add_context(describe());
    throw;
  }
}

/// Thrown on reading a size, rank or attribute that only a run will tell. It is no failure: shape inference
/// leaves the result unknown, and a graph pass takes it as "no match".
struct NotYetKnown : std::exception {
  const char* what() const noexcept override {
    return "a size or attribute is not known until the graph runs";
  }
};

}  // namespace weft
