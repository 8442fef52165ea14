#include "runtime/device/thread_pool.h"

#include <atomic>
#include <latch>
#include <thread>

#include <set>
#include "os/processors.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

TEST(ThreadPool, RunsEachTaskOnceWithExclusiveWorkers) {
  ThreadPool pool(4);
  std::vector<std::atomic<bool>> busy(4);
  for (int round = 0; round < 300; ++round) {
    std::vector<int> visits(round % 37);
    pool.parallel_for(round % 37, [&](int64_t task, int worker) {
      EXPECT_FALSE(busy.at(worker).exchange(true));
      ++visits[task];
      busy[worker] = false;
    });
    ASSERT_EQ(visits, std::vector<int>(round % 37, 1));
  }
}

TEST(ThreadPool, WakesFromSleepAndReallyRunsInParallel) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::latch everyone(3);
    std::atomic<int> workers = 0;
    pool.parallel_for(3, [&](int64_t /*task*/, int worker) {
      everyone.arrive_and_wait();
      workers += 1 << worker;
    });
    EXPECT_EQ(workers, 7);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(ThreadPool, PoolsShareTheirThreadsAndRunsShareThemOut) {
  ThreadPool first(kMostThreads / 16);
  ThreadPool second(kMostThreads / 16);
  const auto threads_of = [](ThreadPool& pool, int count, std::latch& everyone) {
    std::vector<std::thread::id> ids(count);
    pool.parallel_for(count, [&](int64_t task, int /*worker*/) {
      ids[task] = std::this_thread::get_id();
      everyone.arrive_and_wait();
    });
    return std::set(ids.begin(), ids.end());
  };
  std::latch once(4);
  std::latch again(4);
  EXPECT_EQ(threads_of(first, 4, once), threads_of(second, 4, again));

  std::latch both(8);
  const std::jthread other([&] { EXPECT_EQ(threads_of(first, 4, both).size(), 4U); });
  EXPECT_EQ(threads_of(first, 4, both).size(), 4U);
}

TEST(ThreadPool, ARunLeavesOthersTheirPart) {
  ThreadPool pool(std::max(8, available_processors()));
  const ThreadPool::Turn own(pool);
  const ThreadPool::Turn others(pool);
  pool.parallel_for(200, [&](int64_t /*task*/, int worker) {
    EXPECT_LT(2 * worker, pool.threads());
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  });
}

TEST(ThreadPool, SurvivesNestingAndFailures) {
  ThreadPool pool(3);
  EXPECT_ERROR(pool.parallel_for(50, [](int64_t task, int) { require(task != 40, "task ", task); }),
               "task 40");
  std::atomic<int> count = 0;
  pool.parallel_for(5, [&](int64_t, int) { pool.parallel_for(7, [&](int64_t, int) { ++count; }); });
  EXPECT_EQ(count, 35);
  EXPECT_ERROR(ThreadPool(-1), "threads is -1");
}

}  // namespace
}  // namespace weft::testing
