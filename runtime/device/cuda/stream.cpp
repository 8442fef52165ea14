#include "runtime/device/cuda/stream.h"

#include <algorithm>
#include <utility>

#include "ops/cuda/copy.h"
#include "runtime/device/cuda/memory.h"

namespace weft::cuda {
namespace {

// What cudaMalloc gives, and so what the libraries expect of a work area.
constexpr int64_t kScratchAlignment = 256;
// Moving the scratch memory spoils recordings, so it gets spare capacity for sizes that grow with each token.
constexpr int64_t kLeastSpareScratch = 1 << 18;
constexpr int64_t kMostSpareScratch = 1 << 26;

std::shared_ptr<Buffer> allocate(int device, Memory memory, int64_t bytes) {
  return std::make_shared<Allocator>(std::make_shared<CudaMemory>(device, memory))->allocate(bytes);
}

}  // namespace

CudaEvent::CudaEvent(int device) : device_(device) {
  const DeviceScope scope(device_);
  cudaEvent_t event = nullptr;
  WEFT_CUDA_CALL(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
  event_.reset(event);
}

void CudaEvent::await() {
  const DeviceScope scope(device_);
  WEFT_CUDA_CALL(cudaEventSynchronize, event_.get());
}

void CudaEvent::signal_from(cudaStream_t stream) {
  const DeviceScope scope(device_);
  WEFT_CUDA_CALL(cudaEventRecord, event_.get(), stream);
}

void CudaEvent::wait_in(cudaStream_t stream) {
  const DeviceScope scope(device_);
  WEFT_CUDA_CALL(cudaStreamWaitEvent, stream, event_.get(), cudaEventWaitDefault);
}

CudaStream::CudaStream(int device, const GpuOptions& options, std::shared_ptr<Allocator> allocator)
    : device_(device),
      fault_(allocate(device, Memory::kHost, sizeof(Fault))),
      fault_taken_(allocate(device, Memory::kDevice, sizeof(unsigned))) {
  const DeviceScope scope(device_);
  cudaStream_t stream = nullptr;
  WEFT_CUDA_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  stream_.reset(stream);
  // Under unified addressing, which every supported GPU has, pinned memory has one address for both sides.
  queue() = {.stream = stream,
             .device = device,
             .tf32 = options.tf32,
             .allocator = std::move(allocator),
             .faults = {reinterpret_cast<unsigned*>(fault_taken_->data()),
                        reinterpret_cast<Fault*>(fault_->data())}};
  clear_fault();
}

CudaStream::~CudaStream() {
  const DeviceScope scope(device_);
  cudaStreamSynchronize(handle());
  release_resources();
}

// It waits, because the next kernel to report here may be replayed on another stream.
void CudaStream::clear_fault() {
  *queue().faults.fault = {};
  WEFT_CUDA_CALL(cudaMemsetAsync, queue().faults.taken, 0, sizeof(unsigned), handle());
  WEFT_CUDA_CALL(cudaStreamSynchronize, handle());
}

// A new block also holds what this kernel took from the old one, so the next run needs no other.
void* CudaStream::scratch(int64_t bytes) {
  const int64_t start = scratch_used_;
  scratch_used_ = checked_add(
      start, checked_mul(ceil_div(std::max<int64_t>(bytes, 1), kScratchAlignment), kScratchAlignment));
  if (!scratch_ || scratch_used_ > scratch_->size()) {
    require_not_recording(queue(), "growing the scratch memory");
    const int64_t spare = std::clamp(scratch_used_, kLeastSpareScratch, kMostSpareScratch);
    outgrown_.push_back(
        std::exchange(scratch_, queue().allocator->allocate(checked_add(scratch_used_, spare))));
    ++generation_;
  }
  return scratch_->data() + start;
}

void CudaStream::launch(Launch& launch) {
  const DeviceScope scope(device_);
  scratch_used_ = 0;
  queue().launch = &launch;
  launch.run(*this);
}

void CudaStream::copy(const Tensor& from, Memory from_memory, const Tensor& to, Memory to_memory) {
  const DeviceScope scope(device_);
  if (from_memory == to_memory) {
    cuda::copy(queue(), from, to);
  } else {
    submit(queue(), {to.bytes(), from.bytes(), static_cast<size_t>(to.byte_size()),
                     to_memory == Memory::kDevice ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost});
  }
}

void CudaStream::synchronize() {
  const DeviceScope scope(device_);
  const auto* latest = static_cast<const Launch*>(std::exchange(queue().launch, nullptr));
  // The driver does not say which kernel crashed, unless each launch blocks and so fails by itself.
  const auto describe = [&] {
    return str(latest != nullptr ? str("at or before ", latest->describe()) : "on the GPU",
               " (CUDA_LAUNCH_BLOCKING=1 finds the node)");
  };
  with_context(describe, [&] { WEFT_CUDA_CALL(cudaStreamSynchronize, handle()); });
  outgrown_.clear();
  const Fault fault = *queue().faults.fault;
  if (fault.explain == nullptr) return;
  clear_fault();
  fail(static_cast<const Launch*>(fault.launch)->describe(), ": ", fault.explain(fault));
}

void CudaStream::trim() {
  const DeviceScope scope(device_);
  WEFT_CUDA_CALL(cudaStreamSynchronize, handle());
  Queue kept = queue();
  release_resources();
  queue() = std::move(kept);
  scratch_.reset();
  outgrown_.clear();
  ++generation_;
}

}  // namespace weft::cuda
