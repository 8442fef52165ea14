#pragma once

#include <cstdint>

namespace weft {

/// Where a tensor's elements lie. A Model uses at most one GPU, so there are two places.
enum class Memory : uint8_t { kHost, kDevice };

struct Residence {
  Memory memory = Memory::kHost;
  bool pinned = false;  ///< Whether the GPU can copy straight to and from this host memory.

  bool operator==(const Residence&) const = default;
};

/// One T for each Memory.
template <class T>
struct PerMemory {
  T host{};
  T device{};

  T& operator[](Memory memory) { return memory == Memory::kHost ? host : device; }
  const T& operator[](Memory memory) const { return memory == Memory::kHost ? host : device; }
};

}  // namespace weft
