// Where nodes and tensors go, and what a Context offers to an embedder that has a GPU.
#include "runtime/context.h"
#include "runtime/device/open_gpu.h"
#include "runtime/plan/plan.h"
#include "tests/runtime/streams/test_gpu.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

class OnTestGpu : public ::testing::Test {
 public:
  std::shared_ptr<const Model> model(std::string_view device = "cuda") const {
    return Model::create(graph, {.threads = 1, .device = std::string(device), .gpu = gpu});
  }
  ValueId input(std::string_view name, const Dims& dims) {
    return b.input(name, ValueType(DType::kFloat32, dims));
  }
  ValueId named(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {},
                std::string_view device = "") {
    b.set_origin(op, device);
    return b.add(op, inputs, attrs);
  }

  std::shared_ptr<TestGpu> gpu = std::make_shared<TestGpu>(TestGpu::Options{.refused_ops = {"erf"}});
  Graph graph;
  GraphBuilder b{graph};
};

std::string where(const Model& model, std::string_view name) {
  for (const Node& node : model.graph().nodes) {
    if (node.name == name)
      return str(node.on_cpu() ? "cpu" : node.device, ": ", model.placement_reason(node));
  }
  return "gone";
}

TEST_F(OnTestGpu, EachNodeHasADeviceAndAReason) {
  const ValueId x = input("x", {Dim::unknown(), 2});
  const ValueId size = named("mul", {named("sizeOf", {x}), b.scalar(DType::kInt64, 2)});
  const ValueId y = named("softmax", {named("erf", {named("exp", {x})})}, {}, "cpu");
  b.output("size", size);
  b.output("found", named("nonZero", {named("less", {y, x})}));
  const auto on_gpu = model();
  EXPECT_EQ(where(*on_gpu, "exp"), "cuda:0: it has a kernel there");
  EXPECT_EQ(where(*on_gpu, "erf"), "cpu: the test device has no kernel for it");
  EXPECT_EQ(where(*on_gpu, "softmax"), "cpu: it asks for the CPU");
  EXPECT_EQ(where(*on_gpu, "mul"), "cpu: shape arithmetic");
  EXPECT_TRUE(where(*on_gpu, "nonZero").starts_with("cpu: its shapes depend on its data"));
  EXPECT_EQ(model("cpu")->gpu(), nullptr);
}

TEST_F(OnTestGpu, ANodeCanAskForTheGpuAlone) {
  b.output("y", named("exp", {named("sin", {input("x", {2})}, {}, "cuda")}));
  const auto mixed = model("cpu");
  EXPECT_EQ(where(*mixed, "sin"), "cuda:0: it has a kernel there");
  EXPECT_EQ(where(*mixed, "exp"), "cpu: the model's device");
}

TEST_F(OnTestGpu, WrongDevicesAreExplained) {
  b.output("y", named("sin", {input("x", {2})}, {}, "cuda:1"));
  for (const char* name : {"gpu", "", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"})
    EXPECT_ERROR(model(name), "expected 'cpu', 'cuda', 'cuda:N' or 'auto'");
  EXPECT_ERROR(model("cuda:0"), "a node asks for 'cuda:1'", "one GPU");
  b.output("z", named("cos", {graph.inputs[0].value}, {}, "cuda:2"));
  EXPECT_ERROR(model(), "node 'cos'", "'cuda:2'", "'cuda:1'");
}

TEST_F(OnTestGpu, WithoutThatGpuCudaSaysWhyAndAutoUsesTheCpu) {
  b.output("y", named("neg", {input("x", {2})}, {}, "cuda:4095"));
  EXPECT_ERROR(Model::create(graph, {.device = "cuda:4095"}), "'cuda:4095', which cannot be used: ");
  EXPECT_ERROR(Model::create(graph), "a node asks for 'cuda:4095'");
  Context context(Model::create(graph, {.device = "auto"}));
  context.set_input(0, f32({2}, {1, 2}));
  context.run();
  EXPECT_TRUE(identical(context.output(0), f32({2}, {-1, -2})));
  EXPECT_EQ(where(context.model(), "neg"), "cpu: no GPU can be used");
  EXPECT_ERROR(context.set_input(0, f32({2}, {1, 2}), Memory::kDevice), "runs on the CPU alone");
  EXPECT_ERROR(context.run_on(nullptr), "runs on the CPU alone");
}

TEST_F(OnTestGpu, WeightsAreUploadedOncePerModelAndInputsOncePerRun) {
  const ValueId x = input("x", {8, 8});
  const ValueId weight = b.constant(iota({8, 8}));
  b.output("y", b.add("mul", {b.add("add", {x, weight}), b.add("sub", {b.add("transpose", {x}), weight})}));
  const auto shared = model();
  EXPECT_EQ(gpu->bytes_uploaded, 256);
  for (int i = 1; i <= 2; ++i) {
    Context context(shared);
    context.set_input(0, iota({8, 8}));
    context.run();
    EXPECT_EQ(gpu->bytes_uploaded, 256 + i * 256);
    EXPECT_TRUE(identical(context.output(0), run_graph(graph, {iota({8, 8})})[0]));
  }
}

TEST_F(OnTestGpu, AStaticPlanIsRecordedOnceAndReplayed) {
  b.output("y", b.add("neg", {b.add("square", {input("x", {2})})}));
  Context context(model());
  for (int run = 1; run <= 6; ++run) {
    context.set_input(0, f32({2}, {1, static_cast<double>(run)}));  // At a new address each time.
    context.run();
    EXPECT_TRUE(identical(context.output(0), f32({2}, {-1, -1.0 * run * run})));
  }
  EXPECT_EQ(gpu->launches, 2);  // Run once, and recorded once.
  EXPECT_EQ(gpu->replays, 5);
}

TEST_F(OnTestGpu, RandomNodesAndHostWorkInTheMiddleAreNotRecorded) {
  b.output("noise", b.add("randomUniform", {}, {{"shape", Ints{4}}}));
  Context context(model());
  Context reference(model("cpu"));
  for (int run = 0; run < 3; ++run) {
    context.run();
    reference.run();
    EXPECT_TRUE(identical(context.output(0), reference.output(0)));
  }
  graph = {};
  b.output("y", b.add("sin", {b.add("erf", {b.add("exp", {input("x", {2})})})}));
  Context mixed(model());
  mixed.set_input(0, f32({2}, {1, 2}));
  for (int run = 0; run < 3; ++run) mixed.run();
  EXPECT_EQ(gpu->replays, 0);
}

TEST_F(OnTestGpu, TensorsBoundInDeviceMemoryNeverVisitTheHost) {
  const ValueId x = input("x", {2, 3});
  for (const char* op : {"neg", "square", "abs"}) b.output(op, b.add(op, {x}));
  Context context(model());
  const Tensor dense = gpu->to_device(iota({2, 3}));
  const Tensor strided = gpu->to_device(iota({3, 2})).permuted({1, 0});
  context.bind_output(0, dense, Memory::kDevice);
  context.bind_output(1, strided, Memory::kDevice);
  context.leave_output_in(2, Memory::kDevice);
  for (int run = 0; run < 6; ++run) {
    const double k = run;
    context.set_input(0, gpu->to_device(f32({3, 2}, {k, 4, 2, 5, 3, -6})).permuted({1, 0}), Memory::kDevice);
    context.run();
    EXPECT_TRUE(close(TestGpu::to_host(dense), f32({2, 3}, {-k, -2, -3, -4, -5, 6})));
    EXPECT_TRUE(close(TestGpu::to_host(strided), f32({2, 3}, {k * k, 4, 9, 16, 25, 36})));
    EXPECT_TRUE(close(TestGpu::to_host(context.output(2)), f32({2, 3}, {k, 2, 3, 4, 5, 6})));
  }
  EXPECT_EQ(gpu->bytes_uploaded + gpu->bytes_downloaded, 0);
  EXPECT_GT(context.device_allocator()->bytes_in_use(), 0);
  context.trim();
  EXPECT_EQ(context.device_allocator()->bytes_in_use(), 0);
}

TEST_F(OnTestGpu, WhatTheHostMustReadIsFetchedFromTheDevice) {
  const ValueId mask = b.input("mask", ValueType(DType::kBool, {3}));
  b.output("found", b.add("nonZero", {mask}));
  Context context(model());
  context.leave_output_in(0, Memory::kDevice);
  for (const Tensor& bits : {bools({3}, {1, 0, 1}), bools({3}, {0, 1, 0})}) {
    context.set_input(0, gpu->to_device(bits), Memory::kDevice);
    context.run();
    EXPECT_TRUE(identical(TestGpu::to_host(context.output(0)), evaluate("nonZero", {bits})));
  }
}

TEST_F(OnTestGpu, StateStaysOnTheDevice) {
  const ValueId sum = b.add("add", {input("x", {256}), input("sum", {256})});
  b.output("next", sum);
  b.output("first", b.add("slice", {b.add("neg", {sum})}, {{"starts", Ints{1}}, {"ends", Ints{2}}}));
  Context context(model());
  context.link_state(0, 1);
  context.set_input(0, iota({256}));
  for (int run = 1; run <= 8; ++run) {
    context.run();
    EXPECT_TRUE(identical(context.output(1), f32({1}, {-1.0 * run})));
  }
  EXPECT_EQ(gpu->bytes_uploaded, (8 + 1) * 1024);
  EXPECT_EQ(gpu->bytes_downloaded, 8 * 4);
  EXPECT_GT(gpu->replays, 0);
  EXPECT_EQ(context.output(0).data<float>()[2], 16);

  gpu->failing_work = 1;
  EXPECT_ERROR(context.run(), "an injected failure");
  context.run();
  EXPECT_TRUE(identical(context.output(1), f32({1}, {-9})));
  context.reset_state();
  context.run();
  EXPECT_TRUE(identical(context.output(1), f32({1}, {-1})));
}

TEST_F(OnTestGpu, DeclaredStateGrowsToItsCapacityAndIsSaved) {
  const ValueId x = input("x", {2});
  const ValueId past = b.input({.name = "past", .capacity = 6}, {DType::kFloat32, {Dim::unknown()}});
  const ValueId present = b.add("concat", {past, b.add("neg", {x})});
  b.output("y", b.add("square", {present}));
  b.output("past", present);
  declare_state(graph, 1);
  Context context(model());
  context.set_input(0, f32({2}, {1, 2}));
  context.run();
  const int64_t downloaded = gpu->bytes_downloaded;
  const std::string saved = context.save_state();
  EXPECT_EQ(gpu->bytes_downloaded, downloaded + 8);
  context.run();
  context.run();
  EXPECT_ERROR(context.run(), "'past'", "capacity, 6");
  context.restore_state(saved);
  context.set_input(0, f32({2}, {3, 4}));
  context.run();
  EXPECT_TRUE(identical(context.output(0), f32({4}, {1, 4, 9, 16})));
}

TEST_F(OnTestGpu, ARunTakesItsPlaceInTheCallersStream) {
  b.output("y", named("square", {input("x", {2})}));
  Context context(model());
  const Tensor x = gpu->to_device(f32({2}, {0, 0}));
  const Tensor y = gpu->to_device(f32({2}, {0, 0}));
  context.set_input(0, x, Memory::kDevice);
  context.bind_output(0, y, Memory::kDevice);
  const std::unique_ptr<GpuStream> stream = gpu->make_stream(nullptr);
  for (const double k : {2, 3, 4}) {
    const Tensor sent = f32({2}, {1, k});
    const Tensor received = f32({2}, {0, 0});
    stream->copy(sent, Memory::kHost, x, Memory::kDevice);
    context.run_on(stream.get());
    EXPECT_NE(TestGpu::to_host(y).data<float>()[1], k * k) << "the run should only have been queued";
    stream->copy(y, Memory::kDevice, received, Memory::kHost);
    stream->synchronize();
    EXPECT_TRUE(identical(received, f32({2}, {1, k * k})));
  }
  gpu->failing_work = 0;
  context.run_on(stream.get());
  EXPECT_ERROR(context.synchronize(), "node 'square'", "an injected failure");
}

TEST_F(OnTestGpu, ALoopsBodyRunsOnTheGpu) {
  auto body = std::make_shared<Graph>();
  GraphBuilder inner(*body);
  inner.input("i", ValueType(DType::kInt64, {}));
  inner.output("go", inner.input("go", ValueType(DType::kBool, {})));
  inner.output("next", inner.add("neg", {inner.input("value", ValueType(DType::kFloat32, {2}))}));
  b.output("y", b.add_multi("loop", {b.scalar(DType::kInt64, 9), kNoValue, input("x", {2})}, {{"carried", 1}},
                            1, {body})[0]);
  Context context(model());
  context.set_input(0, f32({2}, {1, 2}));
  context.run();
  EXPECT_TRUE(identical(context.output(0), f32({2}, {-1, -2})));
  EXPECT_GT(gpu->replays, 0);
}

TEST_F(OnTestGpu, AnObserverCanReadWhatTheGpuComputes) {
  struct Watcher : RunObserver {
    void after(const NodeRun& run) override {
      seen += str(run.op.name, '@', run.device, '=', to_ints(run.outputs[0]), ' ');
    }
    std::string seen;
  } watcher;
  b.output("y", b.add("neg", {input("x", {1})}));
  Context context(model());
  context.set_observer(&watcher);
  context.set_input(0, f32({1}, {5}));
  context.run();
  EXPECT_EQ(watcher.seen, "copy@cpu=[5] copy@cuda:0=[5] neg@cuda:0=[-5] copy@cuda:0=[-5] copy@cpu=[-5] ");
}

TEST_F(OnTestGpu, RunningOutOfDeviceMemoryIsAnErrorLikeAnyOther) {
  b.output("y", b.add("neg", {input("x", {1024})}));
  Context context(model());
  context.set_input(0, iota({1024}));
  context.device_allocator()->set_cap(1000);
  EXPECT_ERROR(context.run(), "memory cap is 1000");
  context.device_allocator()->set_cap(1 << 20);
  context.run();
  EXPECT_EQ(context.output(0).data<float>()[7], -7);
}

}  // namespace
}  // namespace weft::testing
