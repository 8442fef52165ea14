#pragma once

#include <cstdint>

#include "base/checked.h"
#include "base/function_ref.h"
#include "ops/core/loops/checkpoint.h"

namespace weft {

/// Threads to share a loop with. This base class has only the caller's own.
class Workers {
 public:
  /// What a task counts as. One that may take more than a few milliseconds needs checkpoints of its own.
  static constexpr int64_t kUsualTaskWork = kCheckpointWork / 8;

  virtual ~Workers() = default;

  virtual int threads() const { return 1; }

  /// Calls `body(task, worker)` for each task in [0, tasks), and returns when all are done. Calls that
  /// overlap in time have different workers in [0, threads()), which index per-thread scratch. Each thread
  /// starts on its own contiguous share of the tasks. An exception from a task is thrown again here.
  virtual void parallel_for(int64_t tasks, FunctionRef<void(int64_t task, int worker)> body) {
    for (int64_t task = 0; task < tasks; ++task) {
      body(task, 0);
      checkpoint(kUsualTaskWork);
    }
  }

  /// Calls `body(begin, end, worker)` on pieces of [0, count), each `grain` long but the last. The pieces do
  /// not depend on the number of threads, so neither do the results.
  template <class Body>
  void parallel_ranges(int64_t count, int64_t grain, const Body& body) {
    if (grain < 1) grain = 1;
    if (count <= grain) {
      if (count > 0) body(int64_t{0}, count, 0);
      return;
    }
    parallel_for(ceil_div(count, grain), [&](int64_t task, int worker) {
      const int64_t begin = task * grain;
      body(begin, count - begin < grain ? count : begin + grain, worker);
    });
  }
};

}  // namespace weft
