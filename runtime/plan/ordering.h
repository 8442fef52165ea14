// Which steps of a plan happen before which.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/plan/plan.h"

namespace weft {

/// A vector clock: a set of steps, given as the latest of each stream, which stands for the earlier ones too.
class Clock {
 public:
  void add(int stream, int step) { ends_[stream] = std::max(ends_[stream], step + 1); }
  void add(const Clock& other) {
    for (int stream = 0; stream < kMostStreams; ++stream) add(stream, other.ends_[stream] - 1);
  }

  /// Keeps only the steps that `other` has too.
  void intersect(const Clock& other) {
    for (int stream = 0; stream < kMostStreams; ++stream)
      ends_[stream] = std::min(ends_[stream], other.ends_[stream]);
  }

  bool covers(int stream, int step) const { return step < ends_[stream]; }
  bool covers(const Clock& other) const {
    for (int stream = 0; stream < kMostStreams; ++stream) {
      if (other.ends_[stream] > ends_[stream]) return false;
    }
    return true;
  }

 private:
  std::array<int, kMostStreams> ends_{};
};

/// Calls `visit(int)` on the step that writes each input of `step`, while every buffer still has one writer.
template <class Visit>
void for_each_producer(const Plan& plan, const Step& step, const Visit& visit) {
  for (int i = step.first_tensor; i < step.first_tensor + step.input_count; ++i) {
    const BufferId id = plan.locations[i].buffer;
    if (id != kNoBuffer && plan.buffers[id].kind != PlanBuffer::Kind::kInput && plan.tensors[i].size() > 0)
      visit(plan.buffers[id].first_step);
  }
}

/// The fewest waits that put each step after its producers, and the order that follows from them.
struct Ordering {
  struct Wait {
    int producer;
    int consumer;
  };

  /// Of a plan whose steps have their streams, and that has no events yet.
  explicit Ordering(const Plan& plan);

  std::vector<Clock> done;  ///< By step: what is certainly done when it is, itself included.
  std::vector<Wait> waits;  ///< By ascending consumer.
};

/// Adds a Signal after each producer of a wait, and a Wait before its consumer.
void insert_events(Plan& plan, const Ordering& ordering);

}  // namespace weft
