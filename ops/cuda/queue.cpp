#include "ops/cuda/queue.h"

#include <climits>

namespace weft::cuda {

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would be blamed for it.
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::kOutOfMemory : ErrorCode::kDevice, call,
       " failed: ", cudaGetErrorString(status));
}

void clear(const Queue& queue, const Tensor& tensor) {
  if (tensor.size() > 0) WEFT_CUDA_CALL(cudaMemsetAsync, tensor.bytes(), 0, tensor.byte_size(), queue.stream);
}

void download(const Queue& queue, const Tensor& tensor, void* to) {
  require(!queue.recording, ErrorCode::kUnsupported, "a kernel that waits for the GPU cannot be recorded");
  WEFT_CUDA_CALL(cudaMemcpyAsync, to, tensor.bytes(), tensor.byte_size(), cudaMemcpyDeviceToHost,
                 queue.stream);
  WEFT_CUDA_CALL(cudaStreamSynchronize, queue.stream);
}

int as_int(int64_t size, std::string_view library) {
  require(size <= INT_MAX, ErrorCode::kUnsupported, "the size ", size, " is too large for ", library,
          "; expected at most ", INT_MAX, ", or the node on the CPU");
  return static_cast<int>(size);
}

// The device is set even if it is the current one, because a new thread has no context until then.
DeviceScope::DeviceScope(int device) noexcept : device_(device), outer_(device) {
  cudaGetDevice(&outer_);
  cudaSetDevice(device_);
}

DeviceScope::~DeviceScope() {
  if (outer_ != device_) cudaSetDevice(outer_);
}

}  // namespace weft::cuda
