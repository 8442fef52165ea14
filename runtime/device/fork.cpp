#include "runtime/device/fork.h"

#include <pthread.h>

#include <atomic>

namespace weft {

uint32_t process_generation() {
  static std::atomic<uint32_t> generation = 1;
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace weft
