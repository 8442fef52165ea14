#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/capi/models.h"

namespace capi_test {
namespace {

std::vector<float> classify(weft::Context& context, int batch) {
  const std::vector<float> x = ramp(batch * 8 * 32 * 32, 0.01F * static_cast<float>(batch));
  context.bind_input("x", x.data(), {batch, 8, 32, 32});
  context.run();
  return values_of(context.output("y"));
}

TEST(Concurrency, EightThreadsOnOneModelGiveTheSerialResults) {
  weft::Context serial{weft::Model(network_graph(), with_threads(1))};
  std::vector<std::vector<float>> expected;
  for (int batch = 1; batch <= 3; ++batch) expected.push_back(classify(serial, batch));

  const weft::Model model(network_graph(), with_threads(3));
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      weft::Context context(model);
      for (int run = thread; run < thread + 12; ++run)
        EXPECT_EQ(classify(context, 1 + run % 3), expected[run % 3]);
    });
  }
}

TEST(Concurrency, RunsAsynchronously) {
  weft::Context context{weft::Model(affine_graph())};
  context.run_async();
  EXPECT_TRUE(failed(weft_context_run(context.get()), WEFT_ERROR_ARGUMENT, "in flight"));
  EXPECT_TRUE(failed(weft_context_wait(context.get()), WEFT_ERROR_ARGUMENT, "input 'x' is missing"));
  const std::vector<float> x = {1, 2, 3};
  context.bind_input("x", x.data(), {1, 3});
  context.run_async();
  context.wait();
  EXPECT_EQ(values_of(context.output("y")), (std::vector<float>{3, 5, 7}));
  context.run_async();  // Freed while in flight.
}

// Counts to `trips`.
weft::Model counting_model() {
  const std::string json = R"({
    "inputs": [{"name": "trips", "dtype": "int64", "shape": []}],
    "constants": [{"name": "zero", "dtype": "float32", "value": 0}],
    "nodes": [{"op": "loop", "inputs": ["trips", "", "zero"], "outputs": ["count"], "attrs": {"carried": 1}, "subgraphs": [{
      "inputs": [{"name": "i", "dtype": "int64", "shape": []}, {"name": "go", "dtype": "bool", "shape": []},
                 {"name": "n", "dtype": "float32", "shape": []}],
      "nodes": [{"op": "addScalar", "inputs": ["n"], "outputs": ["next"], "attrs": {"alpha": 1}}],
      "outputs": ["go", "next"]}]}],
    "outputs": ["count"]})";
  return {json.data(), json.size()};
}

TEST(Concurrency, CancellingOrADeadlineEndsAnEndlessRun) {
  weft::Context context(counting_model());
  int64_t trips = INT64_MAX;
  context.bind_input("trips", &trips, {});
  context.run_async();
  context.cancel();
  EXPECT_TRUE(failed(weft_context_wait(context.get()), WEFT_ERROR_CANCELLED, "cancelled"));
  context.set_timeout(0.01);
  EXPECT_TRUE(failed(weft_context_run(context.get()), WEFT_ERROR_DEADLINE, "deadline of 0.01 seconds"));

  context.set_timeout(0);
  context.cancel();  // With no run in progress, it must not reach the next one.
  trips = 5;
  context.run();
  EXPECT_EQ(*context.output("count").as<float>(), 5);
}

TEST(Concurrency, AForkedChildGoesOnRunning) {
#ifdef WEFT_SANITIZED
  GTEST_SKIP() << "the sanitizers do not support new threads after a fork";
#endif
  auto context = std::make_unique<weft::Context>(weft::Model(network_graph(), with_threads(2)));
  const std::vector<float> expected = classify(*context, 2);
  const std::vector<float> x = ramp(8 * 32 * 32);
  const auto run_in_background = [&] {
    context->bind_input("x", x.data(), {1, 8, 32, 32});
    context->run_async();
    context->wait();
  };
  run_in_background();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    run_in_background();
    const bool same = classify(*context, 2) == expected;
    context.reset();
    _exit(same ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(classify(*context, 2), expected);
}

}  // namespace
}  // namespace capi_test
