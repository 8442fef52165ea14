// The module's streams, events, recordings and memory, under real plans.
#include <thread>

#include "runtime/device/open_gpu.h"
#include "runtime/execute/gpu_workspace.h"
#include "runtime/plan/plan.h"
#include "tests/cuda/device.h"
#include "tests/runtime/streams/random_graphs.h"
#include "tests/support/random_pointwise.h"

namespace weft::testing {
namespace {

using Streams = OnGpu;

::testing::AssertionResult gives_cpu_result(Context& context, const Graph& graph, Random& random) {
  const std::vector<Tensor> inputs = random_inputs(graph, random);
  for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
  context.run();
  const std::vector<Tensor> expected = run_serially(graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (auto result = close(context.output(i), expected[i], 1e-3); !result) return result;
  }
  return ::testing::AssertionSuccess();
}

class Copying final : public Launch {
 public:
  Copying(Tensor from, Tensor to) : from_(std::move(from)), to_(std::move(to)) {}

  void run(Stream& stream) override {
    dynamic_cast<GpuStream&>(stream).copy(from_, Memory::kDevice, to_, Memory::kDevice);
  }
  std::string describe() const override { return "a copy"; }

 private:
  Tensor from_;
  Tensor to_;
};

TEST_F(Streams, RandomGraphsGiveTheCpusResult) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const Graph graph =
        random_graph(random, {.side = seed % 10 == 0 ? 33 : 4, .gpu_share = seed % 3 == 0 ? 1 : 0.7});
    Context context(model_of(graph, /*optimize=*/seed % 2 == 0));
    for (int run = 0; run < 5; ++run) {
      if (run == 3) context.trim();
      ASSERT_TRUE(gives_cpu_result(context, graph, random)) << "seed " << seed << ", run " << run;
    }
  }
}

TEST_F(Streams, WorkIsRecordedWithoutRunningAndThenReplayed) {
  GpuWorkspace gpu(*gpu_);
  const Tensor values = iota({3, 5});
  const Tensor zeros = Tensor::zeros(DType::kFloat32, {3, 5});
  const Tensor middle = to_device(zeros);
  const Tensor last = to_device(zeros);
  Copying first(to_device(values), middle);
  Copying second(middle, last);
  GpuStream* const streams[] = {&gpu.stream(1), &gpu.stream(2), &gpu.stream(3)};
  Event& between = gpu.event(0);
  const auto recording = gpu_->record(streams, 1, [&](int /*part*/) {
    streams[1]->launch(first);
    streams[1]->signal(between);
    streams[2]->wait(between);
    streams[2]->launch(second);
  });
  EXPECT_TRUE(identical(gpu.moved(last, Memory::kHost), zeros));
  recording->replay(gpu.stream(1));
  EXPECT_TRUE(identical(gpu.moved(last, Memory::kHost), values));
  EXPECT_ERROR(gpu_->record(streams, 1, [](int /*part*/) { fail("not this"); }), "not this");
}

TEST_F(Streams, AFaultInAReplayNamesItsNodeAndTheContextLivesOn) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId at = b.input("at", ValueType(DType::kInt64, {100}));
  for (const int64_t size : {9, 5}) {
    b.set_origin(str("of", size));
    b.output(str('y', size), b.add("gather", {b.constant(iota({size})), at}));
  }
  Context context(model_of(graph));
  for (const int64_t index : {1, 2, 3, 7, 4, 6, 0}) {
    context.set_input(0, i64({100}, Ints(100, index)));
    if (index >= 5) {
      EXPECT_ERROR(context.run(), "node 'of5'", str("is ", index));
      continue;
    }
    context.run();
    EXPECT_TRUE(identical(context.output(1), f32({100}, Floats(100, static_cast<double>(index)))));
  }
}

TEST_F(Streams, ThreadsShareAModel) {
  Random random(3);
  const Graph graph = random_graph(random, {.gpu_share = 1, .stages = false});
  const auto model = model_of(graph);
  std::vector<std::jthread> threads;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      Random own(seed);
      Context context(model);
      for (int run = 0; run < 10; ++run) EXPECT_TRUE(gives_cpu_result(context, graph, own));
    });
  }
}

TEST_F(Streams, TooMuchMemoryIsAnErrorAndNothingWorse) {
  EXPECT_ERROR(std::make_shared<Allocator>(gpu_->device_memory())->allocate(int64_t{1} << 44),
               "cannot allocate");
  EXPECT_TRUE(close(run({"neg", {f32({2}, {1, 2})}}), f32({2}, {-1, -2})));
  EXPECT_ERROR(open_gpu(99, {}), "there is no GPU 99");
}

TEST_F(Streams, AResidualBlockTakesOneKernelAfterEachConvolution) {
  Random random(1);
  Graph graph;
  GraphBuilder b(graph);
  const auto weights = [&](const Shape& shape) { return b.constant(random.floats(shape, 0.1, 0.3)); };
  const auto layer = [&](ValueId x) {
    const ValueId y =
        b.add("conv", {x, b.constant(random.floats({4, 4, 3, 3}))}, {{"pads", Ints{1, 1, 1, 1}}});
    return b.add("batchNorm", {y, weights({4}), weights({4}), weights({4}), weights({4})});
  };
  const ValueId x = b.input("x", ValueType(DType::kFloat32, {2, 4, 6, 6}));
  b.output("y", b.add("relu", {b.add("add", {x, layer(b.add("relu", {layer(x)}))})}));
  Context context(model_of(graph));
  EXPECT_TRUE(gives_cpu_result(context, graph, random));
  EXPECT_EQ(kernels_in(context, Memory::kDevice),
            (std::vector<std::string>{"conv", "pointwise", "conv", "pointwise"}));
  EXPECT_TRUE(kernels_in(context, Memory::kHost).empty());
}

TEST_F(Streams, AValueThatIsUsedTwiceStaysInOneKernel) {
  Random random(1);
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input("x", ValueType(DType::kFloat32, {5, 8}));
  const ValueId row = b.input("row", ValueType(DType::kFloat32, {8}));
  const ValueId shared = b.add("add", {x, row});
  const ValueId three = b.add("add", {row, b.add("add", {b.add("gelu", {shared}), shared})});
  b.output("y", b.add("tanh", {b.add("add", {three, x})}));
  Context context(model_of(graph));
  EXPECT_TRUE(gives_cpu_result(context, graph, random));
  EXPECT_EQ(kernels_in(context, Memory::kDevice), (std::vector<std::string>{"pointwise"}));
}

TEST_F(Streams, FusedPointwiseOpsGiveWhatTheyDoOneByOne) {
  int fused = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const auto [graph, inputs] = random_pointwise_graph(
        random,
        {DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kBool, DType::kInt32});
    Context plain(model_of(graph, /*optimize=*/false));
    Context context(model_of(graph));
    for (Context* each : {&plain, &context}) {
      for (size_t i = 0; i < inputs.size(); ++i) each->set_input(i, inputs[i]);
      each->run();
    }
    // The CPU folds constants, and its functions round differently.
    for (size_t i = 0; i < graph.outputs.size(); ++i)
      EXPECT_TRUE(close(context.output(i), plain.output(i), 1e-5)) << "seed " << seed;
    fused += std::ranges::count(kernels_in(context, Memory::kDevice), "pointwise") > 0 ? 1 : 0;
  }
  EXPECT_GT(fused, 30);
}

TEST_F(Streams, AttentionWritesItsHeadsJoinedAndBranchesFillAConcat) {
  Random random(1);
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input("x", ValueType(DType::kFloat32, {2, 4, 5, 6}));
  const ValueId heads = b.add("transpose", {b.add("attention", {x, x, x})}, {{"perm", Ints{0, 2, 1, 3}}});
  const ValueId joined = b.add("reshape", {heads}, {{"shape", Ints{2, 5, 24}}});
  const ValueId sines = b.add("sin", {b.add("softmax", {joined})});
  b.output("y", b.add("softmax", {b.add("concat", {sines, b.add("cos", {joined})}, {{"axis", 2}})}));
  Context context(model_of(graph));
  EXPECT_TRUE(gives_cpu_result(context, graph, random));
  EXPECT_EQ(std::ranges::count(context.plans()[0]->buffers, PlanBuffer::Kind::kPart, &PlanBuffer::kind), 3);
}

}  // namespace
}  // namespace weft::testing
