#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "os/processors.h"
#include "runtime/context.h"
#include "runtime/device/float_mode.h"

namespace weft::capi {

/// A thread that runs one Context on request, and sleeps in between.
class BackgroundRun {
 public:
  explicit BackgroundRun(Context& context) : thread_([this, &context] { serve(context); }) {
    unpin(thread_, 2);
  }
  BackgroundRun(const BackgroundRun&) = delete;
  BackgroundRun& operator=(const BackgroundRun&) = delete;
  ~BackgroundRun();

  void start();
  /// Throws what the run threw.
  void wait();

 private:
  void serve(Context& context);

  std::mutex mutex_;
  std::condition_variable changed_;
  bool running_ = false;
  bool closing_ = false;
  FloatMode float_mode_;  // The caller's.
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace weft::capi
