// Being forked at any moment. A child has only the thread that called fork, so a lock that another thread
// held then would stay held for ever.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>

namespace weft {

/// While one lives, a fork on another thread waits. Any number may live at once, and they may nest. Keep
/// their lives short, and wait for no other thread in them, but through a Mutex.
class DelayFork {
 public:
  DelayFork();
  DelayFork(const DelayFork&) = delete;
  DelayFork& operator=(const DelayFork&) = delete;
  ~DelayFork();
};

/// What a process-wide std::mutex would be, but never held in a child.
class Mutex {
 public:
  class Lock {
   public:
    explicit Lock(Mutex& mutex) : lock_(mutex.mutex_) {}

   private:
    DelayFork delay_;
    std::scoped_lock<std::mutex> lock_;
  };

 private:
  std::mutex mutex_;
};

/// What the lambda `make` returned when it was first needed. This takes the place of a static variable, which
/// is initialised under a lock too. It is never destroyed: a Model may itself be a static object.
template <class Make>
auto& made_once(const Make& make) {
  using Value = decltype(make());
  static std::atomic<Value*> ready = nullptr;  // Constant-initialised, though nvcc refuses `constinit` here.
  if (Value* value = ready.load(std::memory_order_acquire)) [[likely]]
    return *value;
  const DelayFork delay;
  alignas(Value) static constinit std::array<std::byte, sizeof(Value)> storage{};
  static auto* const made = new (storage.data()) Value(make());
  ready.store(made, std::memory_order_release);
  return *made;
}

/// Never 0, and different in a forked child from what it was in the parent. An object that owns threads
/// compares it with the value from when they started: threads do not survive a fork.
uint32_t process_generation();

}  // namespace weft
