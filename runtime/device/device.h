// What the executor needs of a processor.
#pragma once

#include <memory>
#include <string_view>

#include "graph/graph.h"
#include "ops/core/allocator.h"

namespace weft {

class Stream;

/// A point in one stream that another can wait for.
class Event {
 public:
  virtual ~Event() = default;
};

/// One call of a kernel. It outlives the run, so a stream may keep a reference until it is synchronised.
class Launch {
 public:
  virtual ~Launch() = default;
  /// Calls the kernel with the stream's services. An error names the node.
  virtual void run(Stream& stream) = 0;
};

/// A queue of work, done in order. Its calls come from one thread at a time, and may return before the work
/// is done.
class Stream : public KernelServices {
 public:
  virtual void launch(Launch& launch) = 0;
  virtual void signal(Event& event) = 0;
  /// The event's signal has already been submitted.
  virtual void wait(Event& event) = 0;
  /// Returns when everything submitted is done, or throws the first failure.
  virtual void synchronize() = 0;
  /// Gives back the memory that it keeps for kernels.
  virtual void trim() = 0;
};

/// Shared by all Contexts of a Model; thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  /// "cpu", "cuda:0".
  virtual std::string_view name() const = 0;
  /// The kernel that runs `op` here.
  virtual const KernelDef& kernel(const OpDef& op) const = 0;
  /// Its scratch memory comes from `allocator`.
  virtual std::unique_ptr<Stream> make_stream(std::shared_ptr<Allocator> allocator) = 0;
  virtual std::unique_ptr<Event> make_event() = 0;
};

}  // namespace weft
