#include "runtime/execute/interrupt.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/error.h"

namespace weft {

int64_t Interrupt::now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Interrupt::set_timeout(double seconds) {
  constexpr double kLongest = 1e9;
  require(seconds >= 0, "the timeout is ", seconds, " seconds; expected a positive number, or 0 for none");
  timeout_ns_ = static_cast<int64_t>(std::ceil(std::min(seconds, kLongest) * 1e9));
}

void Interrupt::check_closely(bool on_callers_thread) const {
  if (cancelled_.load(std::memory_order_relaxed) ||
      (on_callers_thread && poll_ != nullptr && poll_(poll_argument_))) {
    fail(ErrorCode::kCancelled, "the run was cancelled");
  }
  if (timeout_ns_ > 0 && now_ns() > deadline_ns_) {
    fail(ErrorCode::kDeadline, "the run passed its deadline of ", static_cast<double>(timeout_ns_) / 1e9,
         " seconds");
  }
}

}  // namespace weft
