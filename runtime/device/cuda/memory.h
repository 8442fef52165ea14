#pragma once

#include "ops/core/tensor/allocator.h"
#include "runtime/device/memory.h"

namespace weft::cuda {

/// A GPU's own memory, or pinned memory on the host.
class CudaMemory final : public MemorySource {
 public:
  CudaMemory(int device, Memory memory) : device_(device), memory_(memory) {}

  void* acquire(int64_t bytes) override;
  void release(void* data, int64_t bytes) noexcept override;

 private:
  int device_;
  Memory memory_;
};

}  // namespace weft::cuda
