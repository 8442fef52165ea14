#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace weft::simd {

inline constexpr int64_t kLineBytes = 64;

/// Of one core, within the range that blocks suit. The C library knows it only on x86-64.
inline int64_t second_level_cache_bytes() {
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? std::clamp<int64_t>(reported, 256 << 10, 2 << 20) : 512 << 10;
}

enum class Cache : uint8_t { kFirst, kSecond };

/// The address is an integer, because it may lie outside any object.
template <Cache kCache>
[[gnu::always_inline]] inline void fetch_line(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kCache == Cache::kFirst ? 3 : 2);
}

}  // namespace weft::simd
