#pragma once

#include <memory>

#include "ops/core/parallel.h"

namespace weft {

/// Threads that share parallel loops. They start at the first loop, spin briefly after each so that the next
/// starts at once, and then sleep. One loop runs on them at a time: a loop that finds them busy, or that is
/// inside another, runs on its caller alone. A forked child gets new threads. They compute in their caller's
/// floating-point mode, and do not inherit its pinning.
class ThreadPool final : public Workers {
 public:
  /// `threads` counts the caller's own; 0 means available_processors().
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override;

  int threads() const override { return threads_; }
  void parallel_for(int64_t tasks, FunctionRef<void(int64_t task, int worker)> body) override;

 private:
  struct State;

  int threads_;
  std::unique_ptr<State> state_;
};

}  // namespace weft
