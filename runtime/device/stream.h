// What the executor needs of any processor.
#pragma once

#include "graph/graph.h"
#include "ops/core/tensor/allocator.h"

namespace weft {

class Stream;

/// One call of a kernel. It outlives the run, so a stream may keep a reference until it is synchronised.
class Launch {
 public:
  virtual ~Launch() = default;
  /// Calls the kernel with the stream's services. An error names the node.
  virtual void run(Stream& stream) = 0;
  /// Names the node, for a failure that comes to light later.
  virtual std::string describe() const = 0;
};

/// A queue of work, done in order. Its calls come from one thread at a time, and may return before the work
/// is done.
class Stream : public KernelServices {
 public:
  virtual void launch(Launch& launch) = 0;
  /// Returns when everything submitted is done, and then throws the first failure, if there was one.
  virtual void synchronize() = 0;
  /// Gives back the memory that it keeps for kernels.
  virtual void trim() = 0;
};

}  // namespace weft
