#pragma once

#include <string>

namespace weft {

/// Registers the ops of a shared library written against include/weft/plugin.h: all of them, or none.
void load_plugin(const std::string& path);

}  // namespace weft
