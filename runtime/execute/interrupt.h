#pragma once

#include <atomic>
#include <cstdint>

namespace weft {

/// The ways to stop a run, between two steps or at a checkpoint.
class Interrupt {
 public:
  /// Starts the clock of a run.
  void begin_run() {
    if (timeout_ns_ > 0) deadline_ns_ = now_ns() + timeout_ns_;
  }
  /// Forgets a cancellation, so that it does not reach the next run.
  void clear() { cancelled_.store(false, std::memory_order_relaxed); }

  /// From any thread, or a signal handler.
  void cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  /// For each run; 0 for none.
  void set_timeout(double seconds);
  /// `poll` is called now and then, on the thread that called run(), and returns true to cancel.
  void set_poll(bool (*poll)(void*), void* argument) {
    poll_ = poll;
    poll_argument_ = argument;
  }

  void check(bool on_callers_thread = true) const {
    if (cancelled_.load(std::memory_order_relaxed) || timeout_ns_ > 0 || poll_ != nullptr)
      check_closely(on_callers_thread);
  }

 private:
  static int64_t now_ns();
  void check_closely(bool on_callers_thread) const;

  std::atomic<bool> cancelled_ = false;
  int64_t timeout_ns_ = 0;
  int64_t deadline_ns_ = 0;
  bool (*poll_)(void*) = nullptr;
  void* poll_argument_ = nullptr;
};

}  // namespace weft
