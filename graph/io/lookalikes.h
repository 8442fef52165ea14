#pragma once

#include <string_view>

namespace weft {

/// Fails for a file that is not `expected` ("a .npy array"), saying what it is instead and what to do.
[[noreturn]] void fail_for_content(std::string_view content, std::string_view expected);

}  // namespace weft
