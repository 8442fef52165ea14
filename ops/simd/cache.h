#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "ops/core/fork.h"

namespace weft::simd {

/// Of one core, within the range that blocks suit. The C library knows it only on x86-64.
inline int64_t second_level_cache_bytes() {
  const int64_t reported = made_once([] { return sysconf(_SC_LEVEL2_CACHE_SIZE); });
  return reported > 0 ? std::clamp<int64_t>(reported, 256 << 10, 2 << 20) : 512 << 10;
}

}  // namespace weft::simd
