#include <set>

#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "runtime/context.h"
#include "runtime/plan/growth.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

enum Output : uint8_t { kPresent, kSums, kPicked };

// A cache of [2, length, 3], with readers that take strides and that do not.
class GrowingState : public ::testing::Test {
 protected:
  static std::shared_ptr<const Model> cache_model() {
    Graph graph;
    GraphBuilder b(graph);
    const ValueId past = b.input("past", {DType::kFloat32, {2, Dim::unknown(), 3}});
    const ValueId more = b.input("more", {DType::kFloat32, {2, Dim::unknown(), 3}});
    const ValueId present = b.add("concat", {past, more}, {{"axis", -2}});
    b.output("present", present);
    b.output("sums", b.add("reduceSum", {present}, {{"axes", Ints{1}}}));
    b.output("picked", b.add("gather", {present, b.input("index", {DType::kInt64, {1}})}, {{"axis", 1}}));
    return Model::create(graph, {.threads = 2});
  }

  GrowingState() {
    context.link_state(kPresent, 0);
    context.set_input("index", i64({1}, {0}));
  }

  // Runs one step, and checks it against a cache that is kept by copying.
  void step(int64_t rows = 1) {
    const Tensor more = random.floats({2, rows, 3});
    context.set_input("more", more);
    context.run();
    expected = evaluate("concat", {expected, more}, {{"axis", 1}});
    ASSERT_TRUE(identical(densified(context.strided_output(kPresent)), expected));
    ASSERT_TRUE(close(context.output(kSums), evaluate("reduceSum", {expected}, {{"axes", Ints{1}}}), 1e-4));
    ASSERT_TRUE(
        identical(context.output(kPicked), evaluate("gather", {expected, i64({1}, {0})}, {{"axis", 1}})));
  }

  Context context{cache_model()};
  Random random{1};
  Tensor expected = Tensor::zeros(DType::kFloat32, {2, 0, 3});
};

TEST_F(GrowingState, IsSeldomMoved) {
  int moves = 0;
  const std::byte* place = nullptr;
  for (int i = 0; i < 600; ++i) {
    step(i % 7 == 6 ? 0 : 1 + i % 3);
    moves += std::exchange(place, context.strided_output(kPresent).bytes()) != place ? 1 : 0;
  }
  EXPECT_LT(moves, 16);
}

TEST_F(GrowingState, IsDenseForThoseWhoAsk) {
  for (int i = 0; i < 3; ++i) {
    step(2);
    EXPECT_FALSE(context.strided_output(kPresent).dense());
    EXPECT_TRUE(context.output(kPresent).dense());
    EXPECT_TRUE(identical(context.output(kPresent), expected));
  }
  const Tensor bound = Tensor::zeros(DType::kFloat32, {2, 7, 3});
  context.bind_output(kPresent, bound);
  step();
  EXPECT_TRUE(identical(bound, expected));
}

TEST_F(GrowingState, LeavesHeldOutputsAlone) {
  std::vector<std::pair<Tensor, Tensor>> held;
  const auto step_and_hold = [&] {
    step();
    held.emplace_back(context.strided_output(kPresent), expected);
  };
  for (int i = 0; i < 70; ++i) step_and_hold();
  // Going back to an earlier state, as speculative decoding does, must not write over the later ones.
  for (const size_t earlier : {66, 3, 71}) {
    context.set_input("past", held[earlier].first);
    expected = held[earlier].second;
    for (int i = 0; i < 3; ++i) step_and_hold();
  }
  context.clear_input(0);
  context.reset_state();
  expected = Tensor::zeros(DType::kFloat32, {2, 0, 3});
  for (int i = 0; i < 3; ++i) step_and_hold();
  for (const auto& [output, copy] : held) ASSERT_TRUE(identical(densified(output), copy));
}

TEST_F(GrowingState, SurvivesFailuresAndTrimming) {
  for (int i = 0; i < 70; ++i) {
    step();
    if (i % 5 == 0) {  // This fails after the cache has been appended to.
      context.set_input("index", i64({1}, {1000}));
      EXPECT_ERROR(context.run(), "1000");
      context.set_input("index", i64({1}, {0}));
    }
    if (i % 7 == 0) context.trim();
  }
}

TEST_F(GrowingState, HoldsLittleMoreThanItself) {
  for (int i = 0; i < 20; ++i) step(500);
  for (int i = 0; i < 2; ++i) step();
  // The arena has a dense copy for the gather.
  EXPECT_LT(context.allocator().bytes_in_use(), 3 * expected.byte_size());
}

// The next state is part of the last one and a chunk, which only slides if that part is the end of one block.
TEST(Growth, ADelayLineSlidesAndSurvivesFailures) {
  constexpr int64_t kHistory = 40;
  for (const auto& [rows, dropped, slides] : {std::tuple{1, 3, true}, {1, 2, false}, {2, 3, false}}) {
    Graph graph;
    GraphBuilder b(graph);
    const ValueId line = b.input("line", {DType::kFloat32, {rows, kHistory}});
    const ValueId both =
        b.add("concat", {line, b.add("neg", {b.input("x", {DType::kFloat32, {rows, 3}})})}, {{"axis", 1}});
    const Attributes kept{{"starts", Ints{dropped}}, {"ends", Ints{dropped + kHistory}}, {"axes", Ints{1}}};
    b.output("next", b.add("slice", {both}, kept));
    b.output("picked", b.add("gather", {both, b.input("index", {DType::kInt64, {1}})}, {{"axis", 1}}));
    Context context(Model::create(graph, {.threads = 1}));
    context.link_state(0, 0);
    Random random(2);
    Tensor expected = Tensor::zeros(DType::kFloat32, {rows, kHistory});
    std::vector<std::pair<Tensor, Tensor>> held;
    const float* place = nullptr;
    int slid = 0;
    for (int run = 0; run < 100; ++run) {
      if (run % 23 == 22) {
        context.set_input(1, random.floats({rows, 3}));
        context.set_input(2, i64({1}, {99}));
        EXPECT_ERROR(context.run(), "99");
      }
      const std::vector<Tensor> inputs{expected, random.floats({rows, 3}), i64({1}, {run % kHistory})};
      context.set_input(1, inputs[1]);
      context.set_input(2, inputs[2]);
      context.run();
      const std::vector<Tensor> outputs = run_graph(graph, inputs, /*optimize=*/false);
      expected = outputs[0];
      ASSERT_TRUE(identical(context.output(1), outputs[1]));
      ASSERT_TRUE(identical(context.output(0), expected));
      if (run % 9 == 0) held.emplace_back(context.output(0), expected);
      const float* now = context.output(0).data<float>();
      slid += std::exchange(place, now) == now - 3 ? 1 : 0;
    }
    EXPECT_EQ(slid > 80, slides) << slid;
    for (const auto& [output, copy] : held) EXPECT_TRUE(identical(output, copy));
  }
}

TEST(Growth, SpareCapacityIsAtMostAQuarterOfALargeState) {
  std::set<int64_t> capacities;
  for (int64_t length = 1; length < 5000; ++length) {
    const int64_t capacity = with_capacity(DType::kFloat32, {length, 1 << 20}, 0)[0];
    ASSERT_GE(capacity, length);
    ASSERT_LE(4 * capacity, 5 * length);
    capacities.insert(capacity);
  }
  EXPECT_LT(capacities.size(), 50U);
}

TEST(Growth, StateThatIsJoinedAtItsStartIsCopied) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId past = b.input("past", {DType::kFloat32, {Dim::unknown()}});
  b.output("present", b.add("concat", {b.input("more", {DType::kFloat32, {1}}), past}));
  Context context(Model::create(graph, {.threads = 1}));
  context.link_state(0, 0);
  for (const double value : {1, 2, 3}) {
    context.set_input("more", f32({1}, {value}));
    context.run();
  }
  EXPECT_TRUE(identical(context.output(0), f32({3}, {3, 2, 1})));
}

}  // namespace
}  // namespace weft::testing
