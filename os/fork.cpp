#include "os/fork.h"

#include <pthread.h>

namespace weft {
namespace {

// Each DelayFork reads, and a fork writes. Busy threads could otherwise keep a fork waiting for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t fork_gate = kOpenGate;
constinit thread_local int fork_delays = 0;
constinit std::atomic<uint32_t> forks_since_start = 0;

// A thread cannot wait for its own delay, as when a plug-in starts a program while it is being loaded.
void before_fork() {
  if (fork_delays > 0) pthread_rwlock_unlock(&fork_gate);
  pthread_rwlock_wrlock(&fork_gate);
}

void after_fork_in_parent() {
  pthread_rwlock_unlock(&fork_gate);
  if (fork_delays > 0) pthread_rwlock_rdlock(&fork_gate);
}

void after_fork_in_child() {
  ++forks_since_start;
  fork_gate = kOpenGate;
  if (fork_delays > 0) pthread_rwlock_rdlock(&fork_gate);
}

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

DelayFork::DelayFork() {
  if (fork_delays++ == 0) pthread_rwlock_rdlock(&fork_gate);
}

DelayFork::~DelayFork() {
  if (--fork_delays == 0) pthread_rwlock_unlock(&fork_gate);
}

uint32_t process_generation() { return forks_since_start.load(std::memory_order_relaxed) + 1; }

}  // namespace weft
