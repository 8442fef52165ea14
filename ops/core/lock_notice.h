#pragma once

#include <string_view>

namespace weft {

/// A resource of a stream, in which a kernel owns up to taking locks. Preparing for real time warns of it.
struct LockNotice {
  std::string_view reason;  ///< A literal.
};

}  // namespace weft
