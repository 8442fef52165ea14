#include "ops/cuda/queue.h"

#include <climits>

#include "os/fork.h"

namespace weft::cuda {

namespace {

std::string cure_for(cudaError_t status) {
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
      return str("; install an NVIDIA driver for CUDA ", CUDART_VERSION / 1000, '.',
                 CUDART_VERSION % 1000 / 10, " or later");
    case cudaErrorSystemDriverMismatch: return "; restart the machine, so that it loads the installed driver";
    case cudaErrorNoDevice:
      return "; see that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it";
    case cudaErrorNoKernelImageForDevice:
      return "; add this GPU to CMAKE_CUDA_ARCHITECTURES, and build Weft again";
    case cudaErrorMemoryAllocation:
      return "; free some of the GPU's memory, use smaller inputs, or run on the CPU";
    default: return "";
  }
}

}  // namespace

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would be blamed for it.
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::kOutOfMemory : ErrorCode::kDevice, call,
       " failed: ", cudaGetErrorString(status), cure_for(status));
}

void submit(const Queue& queue, const cudaKernelNodeParams& kernel) {
  if (queue.recorder != nullptr) return queue.recorder->launch(queue.stream, kernel);
  WEFT_CUDA_CALL(cudaLaunchKernel, kernel.func, kernel.gridDim, kernel.blockDim, kernel.kernelParams, 0,
                 queue.stream);
}

void submit(const Queue& queue, const ByteCopy& copy) {
  if (copy.bytes == 0) return;
  if (queue.recorder != nullptr) return queue.recorder->copy(queue.stream, copy);
  WEFT_CUDA_CALL(cudaMemcpyAsync, copy.to, copy.from, copy.bytes, copy.kind, queue.stream);
}

cudaStream_t stream_for_foreign_work(const Queue& queue) {
  if (queue.recorder != nullptr) queue.recorder->expect_foreign_work();
  return queue.stream;
}

void require_not_recording(const Queue& queue, std::string_view what) {
  require(queue.recorder == nullptr, ErrorCode::kUnsupported, what, " cannot be part of a CUDA Graph");
}

std::unique_lock<std::recursive_mutex> exclude_captures() {
  return std::unique_lock(made_once([] { return std::recursive_mutex(); }));
}

void clear(const Queue& queue, const Tensor& tensor) {
  if (tensor.size() > 0)
    WEFT_CUDA_CALL(cudaMemsetAsync, tensor.bytes(), 0, tensor.byte_size(), stream_for_foreign_work(queue));
}

void download(const Queue& queue, const Tensor& tensor, void* to) {
  require_not_recording(queue, "waiting for the GPU");
  submit(queue, {to, tensor.bytes(), static_cast<size_t>(tensor.byte_size()), cudaMemcpyDeviceToHost});
  WEFT_CUDA_CALL(cudaStreamSynchronize, queue.stream);
}

Tensor upload(const Queue& queue, const Tensor& table) {
  require_not_recording(queue, "uploading a table");
  Tensor copy = Tensor::allocate(table.dtype(), table.shape(), queue.allocator.get());
  submit(queue,
         {copy.bytes(), table.bytes(), static_cast<size_t>(table.byte_size()), cudaMemcpyHostToDevice});
  WEFT_CUDA_CALL(cudaStreamSynchronize, queue.stream);
  return copy;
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
