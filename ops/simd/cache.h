#pragma once

#include <algorithm>
#include <cstdint>

#include "os/fork.h"
#include "os/processors.h"

namespace weft::simd {

/// Of one core, within the range that blocks suit. The C library knows it only on x86-64.
inline int64_t l2_cache_bytes() {
  const int64_t reported = made_once([] { return reported_l2_cache_bytes(); });
  return reported > 0 ? std::clamp<int64_t>(reported, 256 << 10, 2 << 20) : 512 << 10;
}

}  // namespace weft::simd
