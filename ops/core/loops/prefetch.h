// Asks for memory ahead of its use. Always inlined, because GCC drops calls to functions that only prefetch.
#pragma once

#include <cstdint>

namespace weft {

inline constexpr int64_t kLineBytes = 64;

enum class Cache : uint8_t { kL1, kL2 };

/// The address is an integer, because it may lie outside any object.
template <Cache kCache>
[[gnu::always_inline]] inline void fetch_line(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kCache == Cache::kL1 ? 3 : 2);
}

/// For short runs, which processors do not foresee.
template <Cache kCache = Cache::kL1>
[[gnu::always_inline]] inline void prefetch(const void* data, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kLineBytes)
    fetch_line<kCache>(reinterpret_cast<uintptr_t>(data) + at);
}

}  // namespace weft
