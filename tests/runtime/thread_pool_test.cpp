#include "runtime/device/thread_pool.h"

#include <atomic>
#include <latch>
#include <thread>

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
