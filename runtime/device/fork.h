#pragma once

#include <cstdint>

namespace weft {

/// Never 0, and different in a forked child from what it was in the parent. An object that owns threads
/// compares it with the value from when they started: threads do not survive a fork.
uint32_t process_generation();

}  // namespace weft
