#include "runtime/device/cuda/memory.h"

#include "ops/cuda/queue.h"

namespace weft::cuda {

// Plans allocate once and then keep their memory, so there is nothing for a pool to speed up.
void* CudaMemory::acquire(int64_t bytes) {
  const DeviceScope scope(device_);
  void* data = nullptr;
  const cudaError_t status = memory_ == Memory::kDevice ? cudaMalloc(&data, bytes)
                                                        : cudaHostAlloc(&data, bytes, cudaHostAllocMapped);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    if (memory_ == Memory::kHost) return nullptr;
    size_t unused = 0;
    size_t total = 0;
    WEFT_CUDA_CALL(cudaMemGetInfo, &unused, &total);
    fail(ErrorCode::kOutOfMemory, "cannot allocate ", bytes, " bytes: cuda:", device_, " has ", unused >> 20U,
         " of its ", total >> 20U, " MiB free; free some of them, use smaller inputs, or run on the CPU");
  }
  check(status, memory_ == Memory::kDevice ? "cudaMalloc" : "cudaHostAlloc");
  return data;
}

void CudaMemory::release(void* data, int64_t /*bytes*/) noexcept {
  const DeviceScope scope(device_);
  const auto lock = exclude_captures();
  if (memory_ == Memory::kDevice) {
    cudaFree(data);
  } else {
    cudaFreeHost(data);
  }
}

}  // namespace weft::cuda
