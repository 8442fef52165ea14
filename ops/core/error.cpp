#include "ops/core/error.h"

namespace weft {

void throw_error(ErrorCode code, std::string message) { throw Error(code, std::move(message)); }

}  // namespace weft
