// What the executor needs of a processor that has its own memory and works behind the caller's back.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/device/memory.h"
#include "runtime/device/stream.h"

namespace weft {

/// A point in one stream that others can wait for. A wait binds to the latest signal submitted before it.
class Event {
 public:
  virtual ~Event() = default;
  /// Blocks the caller until the stream has come this far, or throws the failure that stopped it.
  virtual void await() = 0;
};

class GpuStream : public Stream {
 public:
  virtual void signal(Event& event) = 0;
  virtual void wait(Event& event) = 0;
  /// Between tensors of one shape and dtype: dense ones if their memories differ, else any two on the device.
  /// Both must stay as they are until the stream has done it.
  virtual void copy(const Tensor& from, Memory from_memory, const Tensor& to, Memory to_memory) = 0;
  /// Changes whenever the scratch memory moves, which spoils recordings.
  virtual int64_t scratch_generation() const = 0;
};

/// The work of several streams, with its addresses frozen, to be submitted again in one call.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay(GpuStream& stream) = 0;
  /// Has some of its parts submitted again, with new sizes and addresses, in place of what they were. Fails,
  /// and is of no more use, unless each launches and copies as often as it did.
  virtual void update(std::span<const int> parts, FunctionRef<void(int part)> submit) = 0;
};

/// Shared by all Contexts of a Model; thread-safe.
class Gpu {
 public:
  virtual ~Gpu() = default;

  /// "cuda:0", and its 0.
  virtual std::string_view name() const = 0;
  virtual int ordinal() const = 0;

  /// Why the node cannot run here, or "" if it can.
  virtual std::string refusal(const Graph& graph, const Node& node) const = 0;
  virtual const KernelDef& kernel(const OpDef& op) const = 0;
  /// Loads what that kernel needs, or fails with kDevice.
  virtual void load_libraries(const OpDef& op) = 0;

  virtual std::shared_ptr<MemorySource> device_memory() = 0;
  /// Host memory that streams can copy to and from without holding up the caller.
  virtual std::shared_ptr<MemorySource> pinned_memory() = 0;
  /// Whether the embedder has pinned this host address too.
  virtual bool is_pinned(const void* address) const = 0;
  /// Its scratch memory comes from `allocator`, which serves device memory.
  virtual std::unique_ptr<GpuStream> make_stream(std::shared_ptr<Allocator> allocator) = 0;
  virtual std::unique_ptr<Event> make_event() = 0;

  /// Records what `submit` gives to `streams` for each part in turn, running none of it. Fails if that cannot
  /// be done.
  virtual std::unique_ptr<Recording> record(std::span<GpuStream* const> streams, int parts,
                                            FunctionRef<void(int part)> submit) = 0;

  /// GpuStream::signal and wait, for a stream of the embedder's: a cudaStream_t.
  virtual void signal_from(void* foreign_stream, Event& event) = 0;
  virtual void wait_in(void* foreign_stream, Event& event) = 0;
};

}  // namespace weft
