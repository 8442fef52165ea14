// Plans of several streams: that they are sound, give the serial results, overlap, and fail cleanly.
#include <chrono>
#include <thread>

#include "ops/core/op.h"
#include "ops/core/registry.h"
#include "runtime/context.h"
#include "runtime/plan/verify.h"
#include "tests/runtime/streams/random_graphs.h"
#include "tests/runtime/streams/test_gpu.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

std::shared_ptr<const Model> model_on(const std::shared_ptr<TestGpu>& gpu, const Graph& graph,
                                      bool optimize = false) {
  return Model::create(graph, {.threads = 1, .device = "cuda", .optimize = optimize, .gpu = gpu});
}

std::shared_ptr<TestGpu> test_gpu(uint64_t seed, bool threads = false) {
  return std::make_shared<TestGpu>(TestGpu::Options{.seed = seed, .threads = threads});
}

void set_inputs(Context& context, const std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
}

// On new inputs, so that nothing left over from an earlier run can pass for the result.
::testing::AssertionResult gives_serial_result(Context& context, const Graph& graph, Random& random) {
  const std::vector<Tensor> inputs = random_inputs(graph, random);
  set_inputs(context, inputs);
  context.run();
  const std::vector<Tensor> expected = run_serially(graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (auto result = close(context.output(i), expected[i], 1e-3); !result) return result;
  }
  return ::testing::AssertionSuccess();
}

int count_steps(const Plan& plan, Step::Kind kind) {
  return static_cast<int>(std::count_if(plan.steps.begin(), plan.steps.end(),
                                        [&](const Step& step) { return step.kind == kind; }));
}

// `branches` chains of `length` nodes from one input, each an output or else all joined.
Graph branching_graph(int branches, int length, int64_t size, bool joined) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId root = b.add("neg", {b.input("x", ValueType(DType::kFloat32, {size}))});
  std::vector<ValueId> ends(branches, root);
  for (int branch = 0; branch < branches; ++branch) {
    ends[branch] = b.add("addScalar", {root}, {{"alpha", branch}});
    for (int i = 1; i < length; ++i) ends[branch] = b.add("sin", {ends[branch]});
    if (!joined) b.output(str('y', branch), ends[branch]);
  }
  if (joined) b.output("y", b.add("flatten", ends));
  return graph;
}

TEST(Scheduler, AThousandRandomGraphsAreSoundAndGiveTheSerialResult) {
  int with_waits = 0;
  int replays = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random, {.gpu_share = seed % 3 == 0 ? 1 : 0.7});
    const auto gpu = test_gpu(seed, /*threads=*/seed % 4 == 1);
    Context context(model_on(gpu, graph, /*optimize=*/seed % 5 == 0));
    for (int run = 0; run < 3; ++run)
      ASSERT_TRUE(gives_serial_result(context, graph, random)) << "seed " << seed << ", run " << run;
    for (const Plan* plan : context.plans()) {
      ASSERT_NO_THROW(verify_plan(*plan)) << "seed " << seed;
      with_waits += static_cast<int>(plan->stream_count > 2);
    }
    replays += gpu->replays;
  }
  EXPECT_GT(with_waits, 500);
  EXPECT_GT(replays, 500);
}

TEST(Scheduler, EveryWaitIsNeededAndTheVerifierMissesIt) {
  int removed = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random, {.stages = false});
    Context context(model_on(test_gpu(seed), graph));
    set_inputs(context, random_inputs(graph, random));
    const Plan& plan = *context.plans()[0];
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      if (plan.steps[i].kind != Step::Kind::kWait) continue;
      Plan broken = plan;
      broken.steps.erase(broken.steps.begin() + static_cast<int64_t>(i));
      EXPECT_ERROR(verify_plan(broken), "unsound");
      ++removed;
    }
  }
  EXPECT_GT(removed, 500);
}

TEST(Scheduler, TheVerifierRejectsReuseThatOnlyPositionJustifies) {
  const Graph graph = branching_graph(2, 1, 64, true);
  Context context(model_on(test_gpu(0), graph));
  context.set_input(0, iota({64}));
  const Plan& plan = *context.plans()[0];
  std::vector<BufferId> results;
  for (const Step& step : plan.steps) {
    if (step.does_work() && step.op->name == "addScalar")
      results.push_back(plan.locations[step.first_tensor + 1].buffer);
  }
  ASSERT_EQ(results.size(), 2);
  Plan overlapping = plan;
  overlapping.buffers[results[1]].offset = overlapping.buffers[results[0]].offset;
  EXPECT_ERROR(verify_plan(overlapping), "still in use");
  Plan short_arena = plan;
  short_arena.device_arena_bytes = 256;
  EXPECT_ERROR(verify_plan(short_arena), "outside the arena");
  Plan misplaced = plan;
  misplaced.buffers[results[0]].memory = Memory::kHost;
  EXPECT_ERROR(verify_plan(misplaced), "other memory");
}

TEST(Scheduler, IgnoringAnyWaitGivesAWrongResultOnTheTestDevice) {
  const Graph graph = branching_graph(3, 2, 16, true);
  for (int wait = 0; wait < 4; ++wait) {  // Two branches wait to start, and the join waits for both.
    bool caught = false;
    for (uint64_t seed = 0; seed < 50 && !caught; ++seed) {
      Random random(seed);
      const auto gpu = test_gpu(seed);
      Context context(model_on(gpu, graph));
      gpu->ignored_wait = wait;
      caught = !gives_serial_result(context, graph, random);
    }
    EXPECT_TRUE(caught) << "wait " << wait;
  }
}

TEST(Scheduler, BranchesGetStreamsOfTheirOwnAndAChainGetsOne) {
  Context wide(model_on(test_gpu(0), branching_graph(4, 3, 16, true)));
  wide.set_input(0, iota({16}));
  EXPECT_EQ(wide.plans()[0]->stream_count, 1 + 4);
  // Three to part, three to meet, and one for each transfer.
  EXPECT_EQ(count_steps(*wide.plans()[0], Step::Kind::kWait), 8);

  Context chain(model_on(test_gpu(0), branching_graph(1, 20, 1024, false)));
  chain.set_input(0, iota({1024}));
  EXPECT_EQ(chain.plans()[0]->stream_count, 1 + 1);
  EXPECT_EQ(chain.plans()[0]->device_arena_bytes, 4096);
}

// A kernel that returns only once another call of it is under way too. It claims to be costly.
std::atomic<int>& arrivals() {
  static std::atomic<int> count = 0;
  return count;
}

void meet(KernelContext& c) {
  const int pair_complete = arrivals()++ / 2 * 2 + 2;
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (arrivals() < pair_complete) {
    require(std::chrono::steady_clock::now() < give_up, "the other branch never came");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  copy_elements(c.input(), c.output());
}

Graph meeting_graph(std::string_view first_device, std::string_view second_device) {
  if (find_op("testMeet") == nullptr) {
    OpDef op{.name = "testMeet"};
    OpBuilder(op)
        .doc("Waits for its twin.")
        .input("x", DType::kFloat32)
        .output("y", DType::kFloat32)
        .shape(same_shape)
        .flops([](const ShapeContext&) { return 1e8; })
        .cpu(meet);
    register_op(std::move(op));
  }
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input("x", ValueType(DType::kFloat32, {3}));
  b.set_origin("first", first_device);
  const ValueId first = b.add("testMeet", {x});
  b.set_origin("second", second_device);
  const ValueId second = b.add("testMeet", {b.add("neg", {x})});
  b.output("y", b.add("sub", {first, second}));
  return graph;
}

TEST(Scheduler, TwoBranchesThatWaitForEachOtherComplete) {
  for (const auto& [first, second] :
       {std::pair{"cuda", "cuda"}, {"cpu", "cuda"}, {"cuda", "cpu"}, {"cpu", "cpu"}}) {
    Context context(Model::create(meeting_graph(first, second),
                                  {.threads = 2, .optimize = false, .gpu = test_gpu(0, true)}));
    context.set_input(0, f32({3}, {1, 2, 3}));
    for (int run = 0; run < 3; ++run) {
      ASSERT_NO_THROW(context.run()) << first << " and " << second << ", run " << run;
      EXPECT_TRUE(identical(context.output(0), f32({3}, {2, 4, 6})));
    }
  }
}

TEST(Scheduler, AFailureOnAnyStreamEndsTheRunAndLeavesTheContextUsable) {
  int named = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random, {.gpu_share = seed % 3 == 0 ? 1 : 0.7});
    const auto gpu = test_gpu(seed, /*threads=*/seed % 2 == 1);
    Context context(model_on(gpu, graph));
    for (uint64_t run = 0; run < seed % 4; ++run) ASSERT_TRUE(gives_serial_result(context, graph, random));
    set_inputs(context, random_inputs(graph, random));
    gpu->failing_work = static_cast<int>(random.integer(0, 8));
    try {
      context.run();
      EXPECT_GE(gpu->failing_work, 0) << "seed " << seed << ": the failure was lost";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kDevice);
      named += static_cast<int>(std::string_view(error.what()).starts_with("node 'n"));
    }
    gpu->failing_work = -1;
    ASSERT_TRUE(gives_serial_result(context, graph, random)) << "seed " << seed;
  }
  EXPECT_GT(named, 30);
}

TEST(Scheduler, ContextsOnSeveralThreadsShareOneModel) {
  Random random(7);
  const Graph graph = random_graph(random);
  const auto model = model_on(test_gpu(0, true), graph);
  std::vector<std::jthread> threads;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      Random own(seed);
      Context context(model);
      for (int run = 0; run < 10; ++run) EXPECT_TRUE(gives_serial_result(context, graph, own));
    });
  }
}

TEST(CpuBranches, RandomGraphsAreSoundAndGiveTheSerialResult) {
  size_t forks = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random, {.side = 96, .gpu_share = 0});
    Context context(Model::create(graph, {.threads = 3, .optimize = false}));
    ASSERT_TRUE(gives_serial_result(context, graph, random)) << "seed " << seed;
    for (const Plan* plan : context.plans()) {
      ASSERT_NO_THROW(verify_plan(*plan)) << "seed " << seed;
      forks += plan->forks.size();
    }
  }
  EXPECT_GT(forks, 5);
}

int streams_on_cpu(int threads, int branches, int length, int64_t size) {
  Context context(
      Model::create(branching_graph(branches, length, size, true), {.threads = threads, .optimize = false}));
  context.set_input(0, Tensor::zeros(DType::kFloat32, {size}));
  return context.plans()[0]->stream_count;
}

TEST(CpuBranches, ForkOnlyWhereThatIsAGain) {
  EXPECT_EQ(streams_on_cpu(4, 4, 40, 8192), 4);  // Many kernels, each too small to share.
  EXPECT_EQ(streams_on_cpu(2, 4, 40, 8192), 2);
  EXPECT_EQ(streams_on_cpu(1, 4, 40, 8192), 1);
  EXPECT_EQ(streams_on_cpu(4, 4, 3, 16), 1);       // Over before a thread could wake.
  EXPECT_EQ(streams_on_cpu(4, 2, 3, 1 << 20), 1);  // Each kernel can use all four threads.
}

TEST(CpuBranches, AFailureInOneNamesItsNode) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input("x", ValueType(DType::kInt32, {8192}));
  for (const char* op : {"add", "div"}) {
    b.set_origin(op);
    ValueId value = x;
    for (int i = 0; i < 40; ++i) value = b.add(op, {value, x});
    b.output(op, value);
  }
  Context context(Model::create(graph, {.threads = 2, .optimize = false}));
  context.set_input(0, Tensor::zeros(DType::kInt32, {8192}));
  ASSERT_EQ(context.plans()[0]->forks.size(), 1);
  EXPECT_ERROR(context.run(), "node 'div'");
}

}  // namespace
}  // namespace weft::testing
