// What a CUDA kernel knows of the stream that it runs on.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <type_traits>

#include "ops/core/kernel_context.h"
#include "ops/core/tensor/allocator.h"

namespace weft::cuda {

/// Bad data that a kernel met, such as an index out of range. The host throws it once the stream is done.
struct Fault {
  using Explain = std::string (*)(const Fault&);

  Explain explain;  ///< Null while there is none.
  const void* launch;
  const Attributes* attrs;
  int64_t entry;
  int64_t value;
  int64_t axis;
  int64_t size;
};

/// Where a stream's kernels leave its first Fault.
struct FaultSlot {
  unsigned* taken = nullptr;  ///< On the device, where threads can compete for it quickly.
  Fault* fault = nullptr;     ///< In pinned memory, where the host reads it for nothing.
};

struct ByteCopy {
  void* to;
  const void* from;
  size_t bytes;
  cudaMemcpyKind kind;
};

/// Takes a stream's work while that goes into a CUDA Graph, and is not run.
class Recorder {
 public:
  virtual ~Recorder() = default;
  virtual void launch(cudaStream_t stream, const cudaKernelNodeParams& kernel) = 0;
  virtual void copy(cudaStream_t stream, const ByteCopy& copy) = 0;
  /// Comes before work that reaches the stream some other way, as a library's does.
  virtual void expect_foreign_work() = 0;
};

struct Queue {
  cudaStream_t stream = nullptr;
  int device = 0;
  bool tf32 = false;
  Recorder* recorder = nullptr;
  /// For memory that outlasts a kernel.
  std::shared_ptr<Allocator> allocator;
  FaultSlot faults;
  /// Stands for the node that is being launched.
  const void* launch = nullptr;
};

inline Queue& queue_of(KernelContext& c) { return c.services().resource<Queue>(); }

/// Fails with kDevice, or kOutOfMemory, unless the call named `call` succeeded.
void check(cudaError_t status, std::string_view call);

/// All kernels and copies start here, so that a Recorder sees them.
void submit(const Queue& queue, const cudaKernelNodeParams& kernel);
void submit(const Queue& queue, const ByteCopy& copy);
/// The stream, for other work.
cudaStream_t stream_for_foreign_work(const Queue& queue);

/// Allocating, planning and waiting cannot be part of a CUDA Graph. `what` says which this is.
void require_not_recording(const Queue& queue, std::string_view what);

/// Holds off the captures of all threads, and is held by each. A call that waits for the whole device, as
/// freeing memory may, spoils them even from another thread.
std::unique_lock<std::recursive_mutex> exclude_captures();

/// Sets the bytes of a dense tensor to zero.
void clear(const Queue& queue, const Tensor& tensor);

/// Waits for the stream, and gives the host a dense tensor's bytes. A plan that does so is never recorded.
void download(const Queue& queue, const Tensor& tensor, void* to);
/// A copy on the device of a dense table, for a Kernel to keep.
Tensor upload(const Queue& queue, const Tensor& table);

/// For the libraries that count in `int`. Fails if `size` is too large for `library`.
int as_int(int64_t size, std::string_view library);

/// Makes a device the thread's current one, and then restores the embedder's. If that fails, so does the next
/// call, which has more to say.
class DeviceScope {
 public:
  explicit DeviceScope(int device) noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int device_;
  int outer_;
};

/// Failures are ignored: they come late in the exit of a process, or after one that was reported.
template <auto kDestroy>
struct Destroy {
  template <class Handle>
  void operator()(Handle handle) const {
    kDestroy(handle);
  }
};

/// Owns one of CUDA's opaque pointers.
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;

}  // namespace weft::cuda

/// Calls a function of the CUDA runtime, and fails with its name unless it succeeds.
#define WEFT_CUDA_CALL(function, ...) check(function(__VA_ARGS__), #function)
