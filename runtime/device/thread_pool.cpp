#include "runtime/device/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "ops/core/fork.h"
#include "runtime/device/float_mode.h"
#include "runtime/device/processors.h"

namespace weft {
namespace {

using Body = FunctionRef<void(int64_t, int)>;

// Long enough to bridge the serial steps between two loops of one run.
constexpr std::chrono::microseconds kSpinTime{200};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns whether `ready` came true before it was time to sleep.
template <class Ready>
bool spin_until(const Ready& ready) {
  if (ready()) return true;
  const auto end = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (ready()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < end);
  return false;
}

// The threads of one process, and the loop that they are sharing.
class Team {
 public:
  explicit Team(int threads) : shares_(threads) {
    try {
      for (int worker = 1; worker < threads; ++worker)
        unpin(helpers_.emplace_back([this, worker] { serve(worker); }), threads);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the others take the missing shares
    }
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  ~Team() {
    stopping_ = true;
    announce();
    for (std::thread& helper : helpers_) helper.join();
  }

  void run(int64_t tasks, Body body) {
    const auto threads = static_cast<int64_t>(shares_.size());
    const auto boundary = [&](int64_t i) { return tasks / threads * i + std::min(i, tasks % threads); };
    for (int64_t i = 0; i < threads; ++i) {
      shares_[i].next.store(boundary(i), std::memory_order_relaxed);
      shares_[i].end = boundary(i + 1);
    }
    body_ = &body;
    float_mode_ = FloatMode::current();
    door_ = kOpen;
    announce();
    work(0);
    // Wait only for the helpers that came in: one that is slow to wake must not hold up a short loop.
    door_ -= kOpen;
    if (!spin_until([&] { return door_ == 0; })) {
      for (uint32_t inside = door_; inside != 0; inside = door_) door_.wait(inside);
    }
    if (failed_.load(std::memory_order_relaxed)) {
      failed_ = false;
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
  }

 private:
  static constexpr uint32_t kOpen = 1U << 30U;

  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void announce() {
    ++loops_;
    if (sleepers_ > 0) loops_.notify_all();
  }

  // Its own share first, for the sake of its caches; then what is left of the others'.
  void work(int worker) {
    try {
      for (size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(worker + i) % shares_.size()];
        while (share.next.load(std::memory_order_relaxed) < share.end &&
               !failed_.load(std::memory_order_relaxed)) {
          const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
          if (task < share.end) (*body_)(task, worker);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  bool enter() {
    uint32_t door = door_;
    while ((door & kOpen) != 0) {
      if (door_.compare_exchange_weak(door, door + 1)) return true;
    }
    return false;
  }

  void serve(int worker) {
    for (uint32_t seen = 0; !stopping_;) {
      if (!spin_until([&] { return loops_ != seen; })) {
        ++sleepers_;
        loops_.wait(seen);
        --sleepers_;
      }
      seen = loops_;
      if (!enter()) continue;
      float_mode_.apply();
      work(worker);
      if (--door_ == 0) door_.notify_one();
    }
  }

  std::vector<Share> shares_;
  std::vector<std::thread> helpers_;
  const Body* body_ = nullptr;
  FloatMode float_mode_;  // The caller's.
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<uint32_t> sleepers_ = 0;
  std::atomic<uint32_t> loops_ = 0;
  std::atomic<uint32_t> door_ = 0;  // kOpen while helpers may join the loop, plus the number that have.
};

}  // namespace

struct ThreadPool::State {
  /// The process generation of the caller that holds the team, or 0. A child ignores its parent's hold.
  std::atomic<uint32_t> holder = 0;
  uint32_t team_generation = 0;
  std::unique_ptr<Team> team;

  // A parent's threads do not exist here and cannot be joined, so their Team is left as it is.
  void abandon_inherited_team() {
    if (team_generation == process_generation()) return;
    [[maybe_unused]] const Team* inherited = team.release();
  }
};

ThreadPool::ThreadPool(int threads)
    : threads_(threads == 0 ? available_processors() : threads), state_(std::make_unique<State>()) {
  require(threads >= 0 && threads <= kMostThreads, "the number of threads is ", threads, "; expected 1 to ",
          kMostThreads, ", or 0 for all processors");
}

ThreadPool::~ThreadPool() { state_->abandon_inherited_team(); }

void ThreadPool::parallel_for(int64_t tasks, Body body) {
  const uint32_t generation = process_generation();
  if (threads_ == 1 || tasks <= 1 ||
      state_->holder.exchange(generation, std::memory_order_acquire) == generation) {
    Workers::parallel_for(tasks, body);
    return;
  }
  const auto release = [](State* state) { state->holder.store(0, std::memory_order_release); };
  const std::unique_ptr<State, decltype(release)> held(state_.get(), release);
  if (held->team_generation != generation) {
    held->abandon_inherited_team();
    held->team = std::make_unique<Team>(threads_);
    held->team_generation = generation;
  }
  held->team->run(tasks, body);
}

}  // namespace weft
