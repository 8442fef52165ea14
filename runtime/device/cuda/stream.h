#pragma once

#include <vector>

#include "ops/cuda/queue.h"
#include "runtime/device/cuda_module.h"

namespace weft::cuda {

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(int device);

  void await() override;
  void signal_from(cudaStream_t stream);
  void wait_in(cudaStream_t stream);

 private:
  int device_;
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

class CudaStream final : public GpuStream {
 public:
  CudaStream(int device, const GpuOptions& options, std::shared_ptr<Allocator> allocator);
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override;

  Workers& workers() override { return caller_; }
  void* scratch(int64_t bytes) override;
  int64_t scratch_generation() const override { return generation_; }

  void launch(Launch& launch) override;
  void copy(const Tensor& from, Memory from_memory, const Tensor& to, Memory to_memory) override;
  void signal(Event& event) override { static_cast<CudaEvent&>(event).signal_from(handle()); }
  void wait(Event& event) override { static_cast<CudaEvent&>(event).wait_in(handle()); }
  void synchronize() override;
  void trim() override;

  cudaStream_t handle() const { return stream_.get(); }
  Queue& queue() { return resource<Queue>(); }

 private:
  void clear_fault();

  int device_;
  Workers caller_;
  // Members go in the reverse of this order: memory first, and the stream last.
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  std::shared_ptr<Buffer> fault_;
  std::shared_ptr<Buffer> fault_taken_;
  std::shared_ptr<Buffer> scratch_;
  std::vector<std::shared_ptr<Buffer>> outgrown_;  // Scratch memory that queued kernels may still use.
  int64_t scratch_used_ = 0;
  int64_t generation_ = 0;
};

}  // namespace weft::cuda
