// How a deadline or a cancellation reaches into a long kernel. Loops report their work, and now and then the
// thread asks whether its run should stop.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/function_ref.h"

namespace weft {

/// The work between two questions, in elements that a plain loop visits: a few milliseconds' worth at most.
constexpr int64_t kCheckpointWork = 1 << 17;
/// How many multiply-adds of a tuned kernel count as one such element.
constexpr int64_t kMultiplyAddsPerWork = 64;

/// Reports work, and throws if it is time to ask and the run should stop. It costs a few nanoseconds.
void checkpoint(int64_t work = kCheckpointWork);

/// [0, count) as consecutive stretches, with a checkpoint between one and the next. Each item takes `work`.
///
///   for (const auto [begin, end] : Stretches(n)) std::fill(y + begin, y + end, 0);
class Stretches {
 public:
  struct Range {
    int64_t begin;
    int64_t end;
  };

  explicit Stretches(int64_t count, int64_t work = 1)
      : count_(count), length_(work > 1 ? kCheckpointWork / work + 1 : kCheckpointWork) {}

  // It is its own iterator.
  Stretches begin() const { return *this; }
  std::nullptr_t end() const { return nullptr; }
  bool operator!=(std::nullptr_t) const { return first_ < count_; }
  Range operator*() const { return {first_, std::min(first_ + length_, count_)}; }
  void operator++() {
    first_ += length_;
    if (first_ < count_) [[unlikely]]
      checkpoint();
  }

 private:
  int64_t count_;
  int64_t length_;
  int64_t first_ = 0;
};

/// Calls `body(i)` for each i in [0, count), in Stretches.
template <class Body>
void for_each_index(int64_t count, const Body& body) {
  for (const auto [begin, end] : Stretches(count)) {
    for (int64_t i = begin; i < end; ++i) body(i);
  }
}

/// Gathers the work of steps that are too short to report one by one.
class WorkMeter {
 public:
  void add(int64_t work = 1) {
    work_ += work;
    if (work_ >= kCheckpointWork) [[unlikely]]
      report();
  }
  /// For what is left at the end, where a caller goes on to more such steps.
  void report() { checkpoint(std::exchange(work_, 0)); }

 private:
  int64_t work_ = 0;
};

/// Says what this thread's checkpoints ask while it lives: a function that throws to stop the run.
class CheckpointScope {
 public:
  explicit CheckpointScope(FunctionRef<void()> check);
  CheckpointScope(const CheckpointScope&) = delete;
  CheckpointScope& operator=(const CheckpointScope&) = delete;
  ~CheckpointScope();

 private:
  FunctionRef<void()> check_;
  const FunctionRef<void()>* outer_;
};

}  // namespace weft
