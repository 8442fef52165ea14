#include "runtime/device/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <thread>
#include <utility>

#include "os/fork.h"
#include "os/processors.h"
#include "runtime/device/float_mode.h"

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

constinit thread_local bool in_loop = false;

}  // namespace

namespace pool {

// One thread's tasks. The shares of a loop form a ring.
struct alignas(64) Share {
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
  Share* neighbour = this;
};

struct Loop {
  // Its own share first, for the sake of its caches; then what is left of the others'.
  void work(Share& own, int worker) {
    try {
      Share* share = &own;
      do {
        while (share->next.load(std::memory_order_relaxed) < share->end &&
               !failed.load(std::memory_order_relaxed)) {
          const int64_t task = share->next.fetch_add(1, std::memory_order_relaxed);
          if (task < share->end) body(task, worker);
        }
        share = share->neighbour;
      } while (share != &own);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }

  Body body;
  FloatMode float_mode = FloatMode::current();
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
};

// A thread, and the mailbox that only it and its present caller touch.
class Helper {
 public:
  explicit Helper(int threads) : thread_([this] { serve(); }) { unpin(thread_, threads); }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() {
    announce(kStopped);
    thread_.join();
  }

  bool claim() { return state_.load(std::memory_order_relaxed) == kIdle && change(kIdle, kClaimed); }
  void offer(Loop& loop, int worker) {
    loop_ = &loop;
    worker_ = worker;
    announce(kOffered);
  }
  // One that is slow to wake must not hold up a short loop, so the offer is taken back.
  void finish() {
    if (change(kOffered, kClaimed) || spin_until([&] { return state_ == kClaimed; })) return;
    state_.wait(kWorking);
  }
  void release() { state_.store(kIdle, std::memory_order_release); }

  Share share;
  Helper* next_claimed = nullptr;

 private:
  enum State : uint32_t { kIdle, kClaimed, kOffered, kWorking, kStopped };  // NOLINT(*-enum-size): a futex's

  bool change(uint32_t from, uint32_t to) { return state_.compare_exchange_strong(from, to); }
  void announce(uint32_t state) {
    state_ = state;
    state_.notify_all();
  }

  void serve() {
    in_loop = true;
    for (uint32_t seen = kIdle;;) {
      const auto is_called = [&] { return (seen = state_) == kOffered || seen == kStopped; };
      if (!spin_until(is_called)) state_.wait(seen);
      if (seen == kStopped) return;
      if (!change(kOffered, kWorking)) continue;
      loop_->float_mode.apply();
      loop_->work(share, worker_);
      announce(kClaimed);
    }
  }

  alignas(64) std::atomic<uint32_t> state_ = kIdle;
  Loop* loop_ = nullptr;
  int worker_ = 0;
  std::thread thread_;
};

}  // namespace pool

// The threads of one process.
class Helpers {
  using Helper = pool::Helper;
  using Loop = pool::Loop;
  using Share = pool::Share;

 public:
  static void add_user() {
    const Mutex::Lock lock(registry().mutex);
    ++registry().users;
  }

  static void remove_user() {
    std::unique_ptr<Helpers> last;
    const Mutex::Lock lock(registry().mutex);
    if (--registry().users > 0) return;
    // A parent's threads do not exist here and cannot be joined, so they are left as they are.
    Helpers* present = registry().present.exchange(nullptr);
    if (present != nullptr && present->generation_ == process_generation()) last.reset(present);
  }

  static Helpers& of_process() {
    const auto is_own = [](const Helpers* helpers) {
      return helpers != nullptr && helpers->generation_ == process_generation();
    };
    if (Helpers* present = registry().present.load(std::memory_order_acquire); is_own(present))
      return *present;
    const Mutex::Lock lock(registry().mutex);
    if (!is_own(registry().present)) registry().present = new Helpers;
    return *registry().present;
  }

  void run(int64_t tasks, int threads, Body body) {
    const int capacity = std::max(threads, processors_);
    const int part = static_cast<int>(ceil_div(capacity, std::max(runs.load(std::memory_order_relaxed), 1)));
    const int64_t wanted = std::min<int64_t>(tasks, std::min(threads, part));
    Share own;
    Helper* claimed = nullptr;
    Helper** last = &claimed;
    int64_t count = 1;
    for (int i = 0; count < wanted && i < capacity - 1 && (i < started_ || start_until(i, threads)); ++i) {
      if (!helpers_[i]->claim()) continue;
      *last = helpers_[i].get();
      last = &helpers_[i]->next_claimed;
      ++count;
    }
    *last = nullptr;

    const auto boundary = [&](int64_t i) { return tasks / count * i + std::min(i, tasks % count); };
    Share* before = &own;
    own.end = boundary(1);
    int worker = 1;
    for (Helper* helper = claimed; helper != nullptr; helper = helper->next_claimed, ++worker) {
      helper->share.next.store(boundary(worker), std::memory_order_relaxed);
      helper->share.end = boundary(worker + 1);
      before = before->neighbour = &helper->share;
    }
    before->neighbour = &own;

    Loop loop{body};
    worker = 1;
    for (Helper* helper = claimed; helper != nullptr; helper = helper->next_claimed)
      helper->offer(loop, worker++);
    in_loop = true;
    loop.work(own, 0);
    in_loop = false;
    // Each may take tasks from the others' shares until it has finished.
    for (Helper* helper = claimed; helper != nullptr; helper = helper->next_claimed) helper->finish();
    while (claimed != nullptr) std::exchange(claimed, claimed->next_claimed)->release();
    if (loop.failure) std::rethrow_exception(loop.failure);
  }

  alignas(64) std::atomic<int> runs = 0;

 private:
  struct Registry {
    Mutex mutex;
    int users = 0;
    std::atomic<Helpers*> present = nullptr;
  };

  static Registry& registry() {
    return made_once([] { return Registry(); });
  }

  // Where the system allows no more threads, loops make do with those that there are.
  bool start_until(int index, int threads) {
    if (exhausted_) return false;
    const Mutex::Lock lock(registry().mutex);
    try {
      for (; started_ <= index; ++started_) helpers_[started_] = std::make_unique<Helper>(threads);
    } catch (const std::exception&) {
      exhausted_ = true;
    }
    return index < started_;
  }

  alignas(64) uint32_t generation_ = process_generation();
  int processors_ = available_processors();
  std::atomic<int> started_ = 0;
  std::atomic<bool> exhausted_ = false;
  std::array<std::unique_ptr<Helper>, kMostThreads> helpers_;
};

ThreadPool::Turn::Turn(ThreadPool& pool) : helpers_(pool.threads_ > 1 ? &Helpers::of_process() : nullptr) {
  if (helpers_ != nullptr) helpers_->runs.fetch_add(1, std::memory_order_relaxed);
}

ThreadPool::Turn::~Turn() {
  if (helpers_ != nullptr) helpers_->runs.fetch_sub(1, std::memory_order_relaxed);
}

ThreadPool::ThreadPool(int threads) : threads_(threads == 0 ? available_processors() : threads) {
  require(threads >= 0 && threads <= kMostThreads, "the number of threads is ", threads, "; expected 1 to ",
          kMostThreads, ", or 0 for all processors");
  if (threads_ > 1) Helpers::add_user();
}

ThreadPool::~ThreadPool() {
  if (threads_ > 1) Helpers::remove_user();
}

void ThreadPool::parallel_for(int64_t tasks, Body body) {
  if (threads_ == 1 || tasks <= 1 || in_loop) return Workers::parallel_for(tasks, body);
  Helpers::of_process().run(tasks, threads_, body);
}

}  // namespace weft
