#include "runtime/context.h"

#include "runtime/plan/plan.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

TEST(Context, RunsViewsWithComputedShapes) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input({.name = "x", .dim_names = {"n", ""}}, {DType::kFloat32, {Dim::unknown(), 3}});
  const ValueId t = b.add("transpose", {x});
  b.output("y", b.add("reshape", {t}, {{"shape", Fed{b.add("shapeOf", {x})}}}));
  b.output("x", x);
  for (const bool optimize : {false, true}) {
    const auto outputs = run_graph(graph, {iota({2, 3})}, optimize);
    EXPECT_TRUE(identical(outputs[0], f32({2, 3}, {0, 3, 1, 4, 2, 5})));
    EXPECT_TRUE(identical(outputs[1], iota({2, 3})));
  }
}

class Running : public ::testing::Test {
 protected:
  ValueId vector_input(std::string_view name, DType dtype = DType::kFloat32) {
    return b.input(name, {dtype, {Dim::unknown()}});
  }
  std::shared_ptr<const Model> plain_model() const {
    return Model::create(graph, {.threads = 1, .optimize = false});
  }

  Graph graph;
  GraphBuilder b{graph};
};

struct OpRecorder final : RunObserver {
  void after(const NodeRun& run) override {
    ops.push_back(run.op.name);
    if (to_cancel != nullptr) to_cancel->interrupt().cancel();
  }
  std::vector<std::string> ops;
  Context* to_cancel = nullptr;
};

TEST_F(Running, ShapeArithmeticAndViewsRunNoKernel) {
  const ValueId x = vector_input("x");
  const ValueId half = b.add("div", {b.add("shapeOf", {x}), b.ints({2})});
  b.output("y", b.add("neg", {b.add("slice", {x}, {{"starts", Fed{half}}, {"ends", INT64_MAX}})}));
  Context context(plain_model());
  OpRecorder recorder;
  context.set_observer(&recorder);
  context.set_input("x", iota({5}));
  context.run();
  EXPECT_TRUE(identical(context.output("y"), f32({3}, {-2, -3, -4})));
  EXPECT_EQ(recorder.ops, std::vector<std::string>{"neg"});
}

TEST_F(Running, AttributesFollowTheValuesOfInputs) {
  const ValueId x = vector_input("x");
  const ValueId largest = b.add("reduceMax", {vector_input("counts", DType::kInt64)});
  const ValueId start = b.add("neg", {b.input("back", {DType::kInt64, {}})});
  b.output("head", b.add("slice", {x}, {{"starts", 0}, {"ends", Fed{largest}}}));
  b.output("tail", b.add("slice", {x}, {{"starts", Fed{start}}, {"ends", 9}}));
  Context context(plain_model());
  const Tensor counts = i64({2}, {0, 0});
  const Tensor back = i64({}, {0});
  context.set_input("x", iota({9}));
  context.set_input("counts", counts);
  context.set_input("back", back);
  for (const int64_t n : {3, 5, 3, 1}) {
    counts.data<int64_t>()[1] = *back.data<int64_t>() = n;  // In place, with no new binding.
    context.run();
    EXPECT_TRUE(identical(context.output("head"), iota({n})));
    EXPECT_EQ(to_floats(context.output("tail"))[0], static_cast<double>(9 - n));
  }
}

TEST_F(Running, ShapesMayDependOnData) {
  const ValueId x = vector_input("x");
  const ValueId where = b.add("nonZero", {b.add("greater", {x, b.scalar(DType::kFloat32, 0)})});
  b.output("sum", b.add("reduceSum", {b.add("gather", {x, where})}));
  Context context(plain_model());
  for (const auto& [values, sum] :
       std::vector<std::pair<Floats, double>>{{{1, -2, 3}, 4}, {{-1, -1, -1}, 0}, {{1, 2, 3}, 6}}) {
    context.set_input("x", f32({3}, values));
    context.run();
    EXPECT_TRUE(identical(context.output("sum"), f32({}, {sum})));
  }
}

TEST_F(Running, WritesInPlaceOnlyOverWhatIsDead) {
  const ValueId a = b.add("neg", {b.input("x", {DType::kFloat32, {2, 2}})});
  const ValueId squares = b.add("square", {a});
  const ValueId both = b.add("add", {squares, b.add("transpose", {squares})});
  b.output("y", b.add("neg", {b.add("add", {both, a})}));
  EXPECT_TRUE(identical(run_graph(graph, {iota({2, 2})}, false)[0], f32({2, 2}, {-0.0, -4, -3, -15})));
}

TEST_F(Running, AChainReusesItsMemory) {
  ValueId value = vector_input("x");
  for (int i = 0; i < 50; ++i) value = b.add("cumSum", {value}, {{"axis", 0}});
  b.output("y", value);
  Context context(plain_model());
  context.set_input("x", Tensor::zeros(DType::kFloat32, {1024}));
  EXPECT_LE(context.plans()[0]->arena_bytes, 2 * 4096);
}

TEST_F(Running, MemoryStaysBoundedAsShapesChange) {
  b.output("y", b.add("neg", {b.add("exp", {vector_input("x")})}));
  Context context(plain_model());
  const auto sweep = [&] {
    for (int64_t size = 1; size <= 100; ++size) {
      context.set_input("x", iota({size}));
      context.run();
    }
    return context.allocator().bytes_in_use();
  };
  const int64_t first = sweep();
  EXPECT_EQ(sweep(), first);
}

TEST_F(Running, CancellingStopsAtTheNextNode) {
  b.output("y", b.add("neg", {b.add("exp", {b.add("abs", {vector_input("x")})})}));
  Context context(plain_model());
  OpRecorder recorder;
  recorder.to_cancel = &context;
  context.set_observer(&recorder);
  context.set_input("x", f32({1}, {0}));
  EXPECT_ERROR(context.run(), "cancelled");
  EXPECT_EQ(recorder.ops, std::vector<std::string>{"abs"});
  recorder.to_cancel = nullptr;
  context.run();
  EXPECT_TRUE(identical(context.output(0), f32({1}, {-1})));
}

TEST_F(Running, ADeadlineEndsAKernelThatWouldTakeHours) {
  const ValueId x = b.input("x", {DType::kFloat32, {1, 1, 1, 1}});
  const auto image = [&](int64_t side) {
    return b.add("broadcastTo", {x}, {{"shape", Ints{1, 1, side, side}}});
  };
  b.output("y", b.add("conv", {image(3000), image(1000)}));
  Context context(Model::create(graph, {.threads = 2}));
  context.set_input("x", iota({1, 1, 1, 1}));
  context.interrupt().set_timeout(0.3);
  EXPECT_ERROR(context.run(), "deadline");
}

TEST_F(Running, ADeadlineEndsAReductionThatWouldTakeHours) {
  const ValueId x = b.input("x", {DType::kFloat32, {2}});
  b.output("y", b.add("reduceMax", {b.add("broadcastTo", {x}, {{"shape", Ints{1'000'000, 1'000'000, 2}}})}));
  Context context(plain_model());
  context.set_input("x", iota({2}));
  context.interrupt().set_timeout(0.1);
  EXPECT_ERROR(context.run(), "deadline");
}

TEST_F(Running, PlanningLeavesLargeOperandsToTheRun) {
  b.output("y", b.add("reduceMax", {b.add("broadcastTo", {b.ints({1, 2})}, {{"shape", Ints{4096, 2}}})}));
  Context context(plain_model());
  EXPECT_EQ(context.plans()[0]->steps.at(0).op->name, "reduceMax");
  context.run();
  EXPECT_TRUE(identical(context.output("y"), i64({}, {2})));
}

TEST_F(Running, ADeadlineEndsPlanningThatWouldTakeHours) {
  const auto image = [&](int64_t side) {
    return b.add("broadcastTo", {b.scalar(DType::kFloat32, 1)}, {{"shape", Ints{1, 1, side, side}}});
  };
  const ValueId end = b.cast(b.add("reduceMax", {b.add("conv", {image(3000), image(1000)})}), DType::kInt64);
  b.output("y", b.add("slice", {b.ints({7, 8, 9})}, {{"starts", 0}, {"ends", Fed{end}}}));
  Context context(plain_model());
  context.interrupt().set_timeout(0.3);
  EXPECT_ERROR(context.run(), "deadline");
}

TEST_F(Running, AnInputIsLetGoWhenItIsBoundAgain) {
  b.output("y", b.add("neg", {vector_input("x")}));
  Context context(plain_model());
  const Tensor first = iota({3});
  context.set_input("x", first);
  context.run();
  context.set_input("x", iota({4}));
  EXPECT_EQ(first.owner().use_count(), 1);
  EXPECT_TRUE(identical(context.output("y"), f32({3}, {-0.0, -1, -2})));
}

TEST_F(Running, AFailureNamesTheNodeAndItsShapes) {
  const ValueId x = vector_input("x");
  b.set_origin("sum");
  b.output("y", b.add("add", {x, vector_input("z")}));
  EXPECT_ERROR(run_graph(graph, {iota({2}), iota({3})}), "node 'sum' (add of float32[2], float32[3])",
               "do not broadcast");
}

// Fails each allocation of a load and of a run in turn.
TEST_F(Running, AnyAllocationMayFail) {
  Random random(3);
  const ValueId x = b.input("x", {DType::kFloat32, {Dim::unknown(), 4, 9, 9}});
  const ValueId features =
      b.add("relu", {b.add("conv", {x, b.add("neg", {b.constant(random.floats({16, 4, 3, 3}))})})});
  const ValueId scores =
      b.add("matmul", {b.add("collapse", {features}), b.constant(random.floats({16 * 49, 12}))});
  b.output("spectrum", b.add("rfft", {scores}));
  b.output("positive", b.add("nonZero", {b.add("greater", {scores, b.scalar(DType::kFloat32, 0)})}));
  const Tensor input = random.floats({2, 4, 9, 9});
  const std::vector<Tensor> expected = run_graph(graph, {input});

  std::shared_ptr<const Model> model;
  const auto allocator = std::make_shared<Allocator>();
  int failures = 0;
  for (; !model; ++failures) {
    const Allocator::Scope scope(*allocator);
    allocator->fail_after(failures);
    if (fails_with([&] { model = Model::create(graph, {.threads = 2}); }, {"injected"})) {
      ASSERT_EQ(allocator->bytes_in_use(), 0);
    }
    ASSERT_LT(failures, 1000);
  }
  EXPECT_GT(failures, 2);

  for (failures = 0;; ++failures) {
    Context context(model);
    context.set_input("x", input);
    context.allocator().fail_after(failures);
    const bool failed = fails_with([&] { context.run(); }, {"injected"});
    if (failed) context.run();
    for (size_t i = 0; i < expected.size(); ++i) ASSERT_TRUE(identical(context.output(i), expected[i]));
    context.trim();
    ASSERT_EQ(context.allocator().bytes_in_use(), 0);
    if (!failed) break;
  }
  EXPECT_GT(failures, 3);
}

TEST_F(Running, LongAndWideGraphsNeedNoDeepRecursion) {
  constexpr int kNodes = 20000;
  const ValueId x = b.input("x", {DType::kFloat32, {1}});
  ValueId chain = x;
  std::vector<ValueId> branches;
  for (int i = 0; i < kNodes; ++i) {
    chain = b.add("identity", {b.add("addScalar", {chain}, {{"alpha", 1}})});
    branches.push_back(b.add("scal", {x}, {{"alpha", i}}));
  }
  b.output("chain", chain);
  b.output("wide", b.add("flatten", branches));
  const std::vector<Tensor> outputs = run_graph(graph, {f32({1}, {1})});
  EXPECT_TRUE(identical(outputs[0], f32({1}, {kNodes + 1})));
  EXPECT_TRUE(identical(outputs[1], iota({kNodes})));
}

}  // namespace
}  // namespace weft::testing
