#ifndef WEFT_SANITIZED

#include <mutex>

#include "tests/capi/models.h"
#include "tests/support/system_use.h"

namespace capi_test {
namespace {

using namespace weft::testing;

int64_t allocations_in(const std::function<void()>& work) { return system_use_in(work).allocations; }

TEST(Allocation, AWarmRunAllocatesNothing) {
  for (const int threads : {1, 2}) {
    weft::Context context{weft::Model(network_graph(), with_threads(threads))};
    std::vector<float> x = ramp(3 * 8 * 32 * 32);
    const auto run_three_batch_sizes = [&] {
      for (int64_t batch = 1; batch <= 3; ++batch) {
        const int64_t shape[] = {batch, 8, 32, 32};
        context.bind_input("x", {x.data(), WEFT_FLOAT32, 4, shape});
        context.run();
        context.output("y");
      }
    };
    EXPECT_GT(allocations_in(run_three_batch_sizes), 0) << "the counter is not connected";
    EXPECT_EQ(allocations_in(run_three_batch_sizes), 0);
  }
}

TEST(Allocation, NorDoesAnAttentionBlockWithState) {
  weft::Graph graph;
  graph.add_input("ids", WEFT_INT64, {1, 2, -1});
  graph.add_input("memory", WEFT_FLOAT32, {1, 2, 9, 64});
  graph.add_constant("table", ramp(10 * 64, 0.01F).data(), {10, 64});
  graph.add_node("gather", {"table", "ids"}, {"words"});
  graph.add_node("layerNorm", {"words"}, {"normal"});
  graph.add_node("attention", {"normal", "memory", "memory"}, {"mixed"});
  graph.add_node("gelu", {"mixed"}, {"active"});
  graph.add_node("add", {"active", "words"}, {"next"});
  graph.add_node("rfft", {"next"}, {"spectrum"});
  graph.add_node("abs", {"spectrum"}, {"magnitude"});
  graph.add_node("reduceMean", {"magnitude"}, {"level"});
  graph.add_output("next");
  graph.add_output("level");
  weft::Context context{weft::Model(graph)};
  const std::vector<int64_t> ids(18, 3);
  context.bind_input("ids", ids.data(), {1, 2, 9});
  context.link_state("next", "memory");
  for (int run = 0; run < 3; ++run) context.run();  // State takes turns between two buffers.
  EXPECT_EQ(allocations_in([&] { context.run(), context.run(); }), 0);
}

constexpr int64_t kChunk = 96;

/// A spectral mask from a GRU, and then filters, on x of [1, time].
weft::Model live_model() {
  weft::Graph graph;
  graph.add_input("x", WEFT_FLOAT32, {1, -1});
  graph.add_constant("window", std::vector<float>(74, 1).data(), {74});
  graph.add_constant("w", ramp(3 * 38 * 38, 1e-3F).data(), {1, 3 * 38, 38});
  graph.add_constant("taps", ramp(5, 1e-2F).data(), {1, 1, 5});
  graph.add_constant("sos", std::vector<float>{0.2F, 0.4F, 0.2F, 1, -0.4F, 0.2F}.data(), {1, 6});
  graph.add_node("stft", {"x", "window"}, {"spectrum"}, R"({"hop": 32})");
  graph.add_node("abs", {"spectrum"}, {"levels"});
  graph.add_node("transpose", {"levels"}, {"steps"}, R"({"perm": [1, 0, 2]})");
  graph.add_node("gru", {"steps", "w", "w"}, {"hidden"});
  graph.add_node("reshape", {"hidden"}, {"features"}, R"({"shape": [1, -1, 38]})");
  graph.add_node("dct", {"features"}, {"gains"});
  graph.add_node("cast", {"gains"}, {"mask"}, R"({"dtype": "complex64"})");
  graph.add_node("mul", {"spectrum", "mask"}, {"masked"});
  graph.add_node("istft", {"masked", "window"}, {"signal"}, R"({"hop": 32})");
  graph.add_node("sosfilt", {"signal", "sos"}, {"smooth"});
  graph.add_node("resamplePoly", {"smooth"}, {"faster"}, R"({"up": 3, "down": 2})");
  graph.add_node("unsqueeze", {"faster"}, {"channels"}, R"({"axes": [1]})");
  graph.add_node("conv", {"channels", "taps"}, {"y"}, R"({"dilations": [50], "pads": [200, 0]})");
  graph.add_output("y");
  const weft_stream_input stream{"x", 1};
  weft::LoadOptions options = with_threads(1);
  options.stream = &stream;
  options.stream_count = 1;
  options.chunk = kChunk;
  return weft::Model(graph, options);
}

class RealTime : public testing::Test {
 protected:
  // As an audio callback does, with other buffers each time.
  void bind(int64_t chunk) {
    context.bind_input("x", {&x[chunk * kChunk], WEFT_FLOAT32, 2, x_shape.data()});
    context.bind_output("y", {&y[chunk * y_shape[2]], WEFT_FLOAT32, 3, y_shape.data()});
  }
  void prepare() {
    bind(0);
    context.prepare();
  }
  void play() {
    for (int64_t chunk = 0; chunk < 10; ++chunk) {
      bind(chunk);
      context.run();
    }
  }
  void play_twice() {
    for (int i = 0; i < 3; ++i) play();  // Long enough for delay lines to reach the end of their capacity.
    context.reset_state();
    play();
  }

  weft::Model model = live_model();
  weft::Context context{model};
  const std::vector<int64_t> x_shape{1, kChunk};
  const std::vector<int64_t> y_shape{1, 1, kChunk * 3 / 2};
  std::vector<float> x = ramp(10 * kChunk, 0.01F);
  std::vector<float> y = std::vector<float>(15 * kChunk);
};

TEST_F(RealTime, APreparedContextNeitherAllocatesNorLocks) {
  std::mutex mutex;
  ASSERT_EQ(system_use_in([&] { const std::lock_guard lock(mutex); }).locks, 1)
      << "the counter is not connected";
  EXPECT_GT(system_use_in([&] { prepare(); }).frees, 0);
  EXPECT_EQ(system_use_in([&] { play_twice(); }).total(), 0);
  context.restore_state(context.save_state());
  EXPECT_EQ(system_use_in([&] { play_twice(); }).total(), 0);
}

TEST_F(RealTime, NorDoesItCallTheSystem) {
  if (!can_count_system_calls()) GTEST_SKIP() << "this kernel has no seccomp";
  EXPECT_EQ(system_calls_in([&] { prepare(); }, [&] { play_twice(); }), 0);
}

TEST_F(RealTime, PreparingLeavesNoTraceInTheResults) {
  play();
  const std::vector<float> unprepared = y;
  prepare();
  play();
  EXPECT_EQ(y, unprepared);
  EXPECT_NE(y.back(), 0);
}

TEST(Allocation, PreparingWarnsOfWhatIsNotRealTime) {
  const auto warning_for = [](const char* op, bool grows) {
    weft::Graph graph;
    graph.add_input("x", WEFT_FLOAT64, {20, 20});
    graph.add_input("past", WEFT_FLOAT64, {grows ? -1 : 20, 20});
    graph.add_node(op, std::vector<const char*>(std::string(op) == "unique" ? 1 : 2, "x"), {"y"});
    graph.add_node(grows ? "concat" : "add", {"past", "x"}, {"present"});
    graph.add_output("y");
    graph.add_output("present");
    std::string warning;
    weft::LoadOptions options = with_threads(1);
    options.log = [](void* text, const char* message) { *static_cast<std::string*>(text) += message; };
    options.log_user_data = &warning;
    weft::Context context{weft::Model(graph, options)};
    const std::vector<double> x(400, 1);
    context.bind_input("x", x.data(), {20, 20});
    context.link_state("present", "past");
    context.prepare();
    return warning;
  };
  EXPECT_EQ(warning_for("mul", false), "");
  EXPECT_NE(warning_for("mul", true).find("'past' changes shape"), std::string::npos);
  EXPECT_NE(warning_for("unique", false).find("(unique) cannot be planned"), std::string::npos);
  EXPECT_NE(warning_for("matmul", false).find("will take locks"), std::string::npos);
}

TEST(Allocation, NoLengthOfTransformAllocatesOncePrepared) {
  std::vector<int64_t> lengths{1009, 2018, 4096, 37 * 64, 65536, 65537, 66248, 2 * 69696, 37 * 4096};
  for (int64_t n = 1; n <= 200; ++n) lengths.push_back(n);
  const std::vector<float> x = ramp(3);
  for (const int64_t n : lengths) {
    const std::string attrs = "{\"n\": " + std::to_string(n) + "}";
    weft::Graph graph;
    graph.add_input("x", WEFT_FLOAT32, {3});
    graph.add_node("rfft", {"x"}, {"half"}, attrs.c_str());
    graph.add_node("irfft", {"half"}, {"back"}, attrs.c_str());
    graph.add_node("cast", {"back"}, {"wide"}, R"({"dtype": "float64"})");
    graph.add_node("fft", {"wide"}, {"y"});
    graph.add_output("y");
    weft::Context context{weft::Model(graph, with_threads(1))};
    context.bind_input("x", x.data(), {3});
    context.prepare();
    EXPECT_EQ(system_use_in([&] { context.run(); }).total(), 0) << n;
  }
}

}  // namespace
}  // namespace capi_test

#endif
