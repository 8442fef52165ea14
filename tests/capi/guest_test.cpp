// What a program that embeds Weft may count on, whatever else it does.
#include <dlfcn.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cmath>
#include <filesystem>
#include <set>
#include <thread>

#include "tests/capi/models.h"

namespace capi_test {
namespace {

weft::Model one_node(const char* op, weft_dtype dtype, int inputs, const weft::LoadOptions& options) {
  weft::Graph graph;
  graph.add_input("x", dtype, {-1, -1}, {"rows", "columns"});
  inputs == 1 ? graph.add_node(op, {"x"}, {"y"}) : graph.add_node(op, {"x", "x"}, {"y"});
  graph.add_output("y");
  return weft::Model(graph, options);
}

/// Takes every lock: it looks ops up, makes symbols, plans a transform and calls OpenBLAS.
bool loads_and_runs(int64_t side) {
  const std::vector<double> ones(side * side, 1);
  for (const char* op : {"rfft", "matmul"}) {
    weft::Context context(one_node(op, WEFT_FLOAT64, op[0] == 'r' ? 1 : 2, with_threads(1)));
    context.bind_input("x", ones.data(), {side, side});
    context.run();
    if (std::abs(*static_cast<const double*>(context.output("y").data) - static_cast<double>(side)) > 1e-9)
      return false;
  }
  return true;
}

/// Whether `work` succeeds in a child.
bool in_child(bool (*work)()) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

bool forks_beside_a_busy_thread(int forks) {
  std::atomic<bool> done = false;
  const std::jthread busy([&] {
    for (int64_t round = 0; !done; ++round) loads_and_runs(2 + round % 40);
  });
  while (forks > 0 && in_child([] { return loads_and_runs(6); })) --forks;
  done = true;
  return forks == 0;
}

TEST(Guest, CanBeForkedAtAnyMoment) {
#ifdef WEFT_SANITIZED
  GTEST_SKIP() << "the sanitizers' own locks do not survive a fork";
#endif
  EXPECT_TRUE(forks_beside_a_busy_thread(2000));
}

TEST(Guest, LeavesTheHostsOpenBlasAsItWas) {
#ifdef WEFT_SANITIZED
  GTEST_SKIP() << "the sanitizers do not support new threads after a fork";
#endif
  EXPECT_TRUE(in_child([] {
    void* library = dlopen("libopenblas.so.0", RTLD_NOW);
    reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"))(2);
    const auto threads = reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_num_threads"));
    const int before = threads();
    return loads_and_runs(8) && threads() == before;
  }));
  loads_and_runs(8);
  EXPECT_EQ(dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD), nullptr) << "the host would get Weft's copy";
}

/// The distinct squares of many copies of x, which several threads share.
std::set<float> squares(weft::Context& context, float x, bool in_background = false) {
  const std::vector<float> copies(1 << 20, x);
  context.bind_input("x", copies.data(), {1024, 1024});
  in_background ? (context.run_async(), context.wait()) : context.run();
  const std::vector<float> values = values_of(context.output("y"));
  std::set<float> distinct;
  for (size_t i = 0; i < values.size(); i += 1024) distinct.insert(values[i]);
  return distinct;
}

TEST(Guest, FlushesSubnormalsOnRequestAndOnlyDuringARun) {
  weft::LoadOptions options = with_threads(2);
  weft::Context exact(one_node("square", WEFT_FLOAT32, 1, options));
  options.flags = WEFT_LOAD_FLUSH_SUBNORMALS;
  weft::Context flushing(one_node("square", WEFT_FLOAT32, 1, options));
  for (int round = 0; round < 4; ++round) {
    EXPECT_EQ(squares(flushing, 0x1p-70F, round % 2 == 1), std::set{0.0F});
    EXPECT_EQ(squares(exact, 0x1p-70F), std::set{0x1p-140F});
    const volatile float tiny = 0x1p-70F;
    EXPECT_EQ(std::fpclassify(tiny * tiny), FP_SUBNORMAL);
  }
}

TEST(Guest, ThreadsRoundAsTheirCallerDoes) {
  weft::Context context(one_node("square", WEFT_FLOAT32, 1, with_threads(2)));
  for (int round = 0; round < 8; ++round) {
    const bool upward = round % 2 == 1;
    std::fesetround(upward ? FE_UPWARD : FE_TONEAREST);
    const std::set<float> actual = squares(context, 1 + 0x1p-23F, round >= 4);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(actual, std::set{upward ? 1 + 0x3p-23F : 1 + 0x2p-23F}) << round;
  }
}

std::set<pid_t> all_threads() {
  std::set<pid_t> threads;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task"))
    threads.insert(std::stoi(entry.path().filename()));
  return threads;
}

int processors_of(pid_t thread) {
  cpu_set_t mask{};
  sched_getaffinity(thread, sizeof mask, &mask);
  return CPU_COUNT(&mask);
}

void run_while_pinned() {
  cpu_set_t before{};
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  sched_getaffinity(0, sizeof before, &before);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  const std::set<pid_t> earlier = all_threads();
  weft::Context context(one_node("square", WEFT_FLOAT32, 1, with_threads(2)));
  squares(context, 1);
  squares(context, 1, /*in_background=*/true);
  int started = 0;
  for (const pid_t thread : all_threads()) {
    if (earlier.contains(thread)) continue;
    started += processors_of(thread) > 1 ? 1 : 0;
  }
  EXPECT_GE(started, 2);
  EXPECT_EQ(processors_of(0), 1);
  sched_setaffinity(0, sizeof before, &before);
}

TEST(Guest, APinnedThreadKeepsItsPinningToItself) {
  if (processors_of(0) < 2) GTEST_SKIP() << "there is only one processor";
  std::thread(run_while_pinned).join();
  run_while_pinned();
}

TEST(Guest, ADeadlineStopsOneLongKernelOnOneThread) {
  constexpr int64_t kSide = 4096;
  weft::Context context(one_node("matmul", WEFT_FLOAT32, 2, with_threads(1)));
  const std::vector<float> x(kSide * kSide, 1);
  std::vector<float> y(kSide * kSide, -1);
  context.bind_input("x", x.data(), {kSide, kSide});
  context.bind_output("y", y.data(), {kSide, kSide});
  context.set_timeout(0.02);
  EXPECT_TRUE(failed(weft_context_run(context.get()), WEFT_ERROR_DEADLINE, "deadline"));
  EXPECT_NE(y.back(), kSide);
}

}  // namespace
}  // namespace capi_test
