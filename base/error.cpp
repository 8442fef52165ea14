#include "base/error.h"

namespace weft {

void throw_error(ErrorCode code, std::string message) { throw Error(code, std::move(message)); }

void throw_joined(ErrorCode code, std::initializer_list<TextPiece> pieces) {
  throw_error(code, TextPiece::join(pieces));
}

void Error::add_context(const std::string& context) { message_ = context + ": " + message_; }

}  // namespace weft
