#pragma once

#include <string>
#include <string_view>

namespace weft {

/// Between UTF-8, UTF-16 and UTF-32, under iconv's names. Fails on text that is not valid.
std::string recoded(std::string_view text, const char* from, const char* to);

}  // namespace weft
