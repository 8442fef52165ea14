#include "runtime/capi/background_run.h"

#include <utility>

namespace weft::capi {

BackgroundRun::~BackgroundRun() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void BackgroundRun::start() {
  {
    const std::scoped_lock lock(mutex_);
    running_ = true;
    float_mode_ = FloatMode::current();
  }
  changed_.notify_all();
}

void BackgroundRun::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !running_; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void BackgroundRun::serve(Context& context) {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return running_ || closing_; });
    if (closing_) return;
    float_mode_.apply();
    lock.unlock();
    try {
      context.run();
    } catch (...) {
      failure_ = std::current_exception();
    }
    lock.lock();
    running_ = false;
    changed_.notify_all();
  }
}

}  // namespace weft::capi
