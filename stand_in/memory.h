#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft::ort {

constexpr int kNoGpu = -1;

struct MemoryInfo {
  bool operator==(const MemoryInfo&) const = default;
  /// Pinned memory, and the host's side of a GPU's operands, are on no GPU.
  int gpu() const { return name == "Cuda" && memory_type == 0 ? id : kNoGpu; }
  static MemoryInfo of(int gpu) { return gpu == kNoGpu ? MemoryInfo() : MemoryInfo{"Cuda", 0, gpu}; }

  std::string name = "Cpu";
  int32_t allocator_type = 0;
  int id = 0;
  int32_t memory_type = 0;
};

/// OrtAllocator, which a client may also implement.
struct Allocator {
  /// These two throw if there is no memory.
  void* take(size_t bytes);
  char* copy_of(std::string_view text);

  uint32_t version;
  void* (*allocate)(Allocator*, size_t);
  void (*free)(Allocator*, void*);
  const MemoryInfo* (*info)(const Allocator*);
};

Allocator& host_allocator();

}  // namespace weft::ort
