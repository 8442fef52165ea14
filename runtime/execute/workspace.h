#pragma once

#include <memory>
#include <vector>

#include "runtime/device/cpu_device.h"
#include "runtime/execute/interrupt.h"
#include "runtime/execute/observer.h"

namespace weft {

/// What all the stages of one Context share, those of subgraphs included. Stages never overlap in time, and
/// nothing in the arena outlives its stage, so one arena serves them all.
class Workspace {
 public:
  Workspace(CpuDevice& cpu, std::shared_ptr<Allocator> allocator)
      : cpu_(cpu), allocator_(std::move(allocator)) {}

  CpuDevice& cpu() { return cpu_; }
  Allocator& allocator() { return *allocator_; }
  /// Made on first use.
  Stream& stream(int index);
  Event& event(int index);
  /// At least `bytes` long. Growing it moves it and loses its contents.
  std::byte* arena(int64_t bytes);
  /// Gives back the arena and the streams' scratch memory.
  void trim();

  Interrupt interrupt;
  RunObserver* observer = nullptr;
  uint64_t seed = 0;

 private:
  CpuDevice& cpu_;
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<Buffer> arena_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<std::unique_ptr<Event>> events_;
};

/// Makes `buffer` at least `bytes` long, losing its contents. One that has had to grow gets room to spare,
/// since sizes that grow, as in decoding, keep growing.
void reserve(std::shared_ptr<Buffer>& buffer, int64_t bytes, Allocator& allocator);

}  // namespace weft
