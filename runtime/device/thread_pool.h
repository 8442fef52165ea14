#pragma once

#include "ops/core/loops/parallel.h"

namespace weft {

class Helpers;

/// A claim on the process's helper threads, which all Models share. They start when a loop first needs them,
/// spin briefly after each so that the next starts at once, and then sleep; they end with the last
/// ThreadPool. A loop takes as many idle ones as it has tasks for, within `threads` and within its run's part
/// of the machine. One inside another runs on its caller alone. A forked child gets new threads. They compute
/// in their caller's floating-point mode, and do not inherit its pinning.
class ThreadPool final : public Workers {
 public:
  /// While it lives, other runs leave this one its part of the threads.
  class Turn {
   public:
    explicit Turn(ThreadPool& pool);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Helpers* helpers_;
  };

  /// `threads` counts the caller's own; 0 means available_processors().
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override;

  int threads() const override { return threads_; }
  void parallel_for(int64_t tasks, FunctionRef<void(int64_t task, int worker)> body) override;

 private:
  int threads_;
};

}  // namespace weft
