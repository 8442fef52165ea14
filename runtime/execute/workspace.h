#pragma once

#include <memory>
#include <vector>

#include "runtime/device/cpu_stream.h"
#include "runtime/execute/gpu_workspace.h"
#include "runtime/execute/interrupt.h"
#include "runtime/execute/interruptible_workers.h"
#include "runtime/execute/observer.h"

namespace weft {

/// What all the stages of one Context share, those of subgraphs included. Stages never overlap in time, and
/// nothing in an arena outlives its stage, so one arena serves them all.
class Workspace {
 public:
  /// `gpu` is null if the model uses none.
  Workspace(Workers& workers, Gpu* gpu, std::shared_ptr<Allocator> allocator)
      : workers_(workers, interrupt),
        allocator_(std::move(allocator)),
        gpu_(gpu != nullptr ? std::make_unique<GpuWorkspace>(*gpu) : nullptr) {}

  InterruptibleWorkers& workers() { return workers_; }
  GpuWorkspace* gpu() { return gpu_.get(); }
  Allocator& allocator(Memory memory) { return memory == Memory::kHost ? *allocator_ : gpu_->allocator(); }

  void make_streams(int count);
  CpuStream& stream(int index) { return *streams_[index]; }
  /// At least `bytes` long. Growing it moves it and loses its contents.
  std::byte* arena(int64_t bytes);
  /// Waits for whatever the GPU is still doing, and throws its failure.
  void settle() {
    if (gpu_) gpu_->settle();
  }
  /// Gives back the arenas and the streams' scratch memory.
  void trim();

  Interrupt interrupt;
  RunObserver* observer = nullptr;
  uint64_t seed = 0;

 private:
  InterruptibleWorkers workers_;
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<Buffer> arena_;
  std::vector<std::unique_ptr<CpuStream>> streams_;
  std::unique_ptr<GpuWorkspace> gpu_;
};

/// Makes `buffer` at least `bytes` long, losing its contents. One that has had to grow gets spare capacity,
/// since sizes that grow, as in decoding, keep growing.
void reserve(std::shared_ptr<Buffer>& buffer, int64_t bytes, Allocator& allocator);

}  // namespace weft
