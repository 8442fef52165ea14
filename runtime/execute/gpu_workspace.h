#pragma once

#include <memory>
#include <vector>

#include "runtime/device/gpu.h"

namespace weft {

/// One Context's streams, events and memory on the GPU. Work may still be under way when a stage's last step
/// has been submitted: whoever comes next calls settle().
class GpuWorkspace {
 public:
  explicit GpuWorkspace(Gpu& gpu);

  Gpu& gpu() { return gpu_; }
  Allocator& allocator() { return *allocators_.device; }
  /// The GPU's streams count from 1. Each is made on first use.
  GpuStream& stream(int index);
  Event& event(int index);
  /// At least `bytes` long; the host's is pinned. Growing one moves it and loses its contents.
  std::byte* arena(Memory memory, int64_t bytes);

  /// Waits for all streams, and then throws the first failure.
  void settle();
  /// The same for a run that has already failed, or a Context that is going.
  void settle_quietly() noexcept;

  /// Holds all later work until the embedder's stream has done what it has been given so far.
  void follow(void* foreign_stream);
  /// Holds the embedder's stream until all work so far is done.
  void lead(void* foreign_stream);

  /// Copies between any two layouts and memories. A copy that involves the host is done on return.
  void copy(const Tensor& from, Memory from_memory, const Tensor& to, Memory to_memory);
  /// A dense copy in the other memory.
  Tensor moved(const Tensor& tensor, Memory to_memory);
  /// A dense copy on the device of a tensor that is there.
  Tensor cloned(const Tensor& tensor);

  /// Gives back the arenas and the streams' scratch memory.
  void trim();

  /// Whether plans are recorded as CUDA Graphs, how often one was, and how often one has been replayed.
  bool records = true;
  int64_t recordings = 0;
  int64_t replays = 0;
  std::vector<std::string> warnings;

 private:
  struct Lane {
    std::unique_ptr<GpuStream> stream;
    std::unique_ptr<Event> last;  // For lead().
    bool busy = false;
  };

  Tensor allocate_like(const Tensor& tensor, Memory memory);

  Gpu& gpu_;
  PerMemory<std::shared_ptr<Allocator>> allocators_;
  PerMemory<std::shared_ptr<Buffer>> arenas_;
  std::vector<std::unique_ptr<Event>> events_;
  std::unique_ptr<Event> followed_;
  std::vector<Lane> lanes_;
};

/// A copy of a dense host tensor in memory from `allocator`, there on return.
Tensor upload(const Tensor& tensor, Allocator& allocator, GpuStream& stream);

}  // namespace weft
