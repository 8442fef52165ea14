#pragma once

#include "ops/core/loops/parallel.h"
#include "runtime/execute/interrupt.h"
#include "runtime/execute/observer.h"

namespace weft {

/// A model's threads as one Context uses them: a deadline or a cancellation also stops a long kernel, between
/// two of its tasks or at a checkpoint within one.
class InterruptibleWorkers final : public Workers {
 public:
  InterruptibleWorkers(Workers& pool, const Interrupt& interrupt) : pool_(pool), interrupt_(interrupt) {}

  int threads() const override { return pool_.threads(); }

  void parallel_for(int64_t tasks, FunctionRef<void(int64_t task, int worker)> body) override {
    if (counts != nullptr) *counts = {counts->loops + 1, counts->tasks + tasks};
    const auto check = [this] { interrupt_.check(/*on_callers_thread=*/false); };
    pool_.parallel_for(tasks, [&](int64_t task, int worker) {
      check();
      if (worker == 0) {  // The thread that called, whose checkpoints already ask.
        checkpoint(kUsualTaskWork);
        return body(task, worker);
      }
      const CheckpointScope scope(check);
      body(task, worker);
    });
  }

  /// If not null, each loop is added to it. Only for runs whose steps go one at a time.
  LoopCounts* counts = nullptr;

 private:
  Workers& pool_;
  const Interrupt& interrupt_;
};

}  // namespace weft
