#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

/// Asks for these bytes ahead of their use: for short runs, which processors do not foresee.
inline void prefetch(const void* data, int64_t bytes) {
  constexpr int64_t kCacheLine = 64;
  for (int64_t at = 0; at < bytes; at += kCacheLine)
    __builtin_prefetch(static_cast<const std::byte*>(data) + at);
}

}  // namespace weft
