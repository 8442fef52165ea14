// What the driver, the libraries and the rest of a program may do to Weft, as the emulator plays it.
#include <chrono>
#include <future>
#include <thread>

#include "graph/format/json_graph.h"
#include "runtime/capi/dlpack.h"
#include "runtime/device/open_gpu.h"
#include "runtime/execute/gpu_workspace.h"
#include "tests/cuda/device.h"

namespace weft::testing {
namespace {

using Driver = emulator::Controls::Driver;

// CUDA's functions, without its headers.
using Synchronize = int();
using AllocateManaged = int(void** data, size_t bytes, unsigned flags);
using Copy = int(void* to, const void* from, size_t bytes, int kind, void* stream);
constexpr int kHostToDevice = 1;
constexpr int kDeviceToHost = 2;

class Contracts : public OnEmulator {
 protected:
  std::unique_ptr<Context> context_of(const Sample& sample,
                                      const ModelOptions& options = {.device = "cuda"}) const {
    auto context = std::make_unique<Context>(Model::create(graph_of(sample), options));
    for (size_t i = 0; i < sample.inputs.size(); ++i) context->set_input(i, sample.inputs[i]);
    return context;
  }
  static void run_rightly(Context& context, const Sample& sample, int times = 1) {
    for (int run = 0; run < times; ++run) {
      context.run();
      ASSERT_TRUE(close(context.output(0), evaluate(sample.op, sample.inputs, sample.attrs), 1e-4));
    }
  }

  Random random_{1};
  const Sample negation_{"neg", {iota({6})}};
  const Sample convolution_{"conv", {random_.floats({1, 2, 6, 6}), random_.floats({3, 2, 3, 3})}};
  const Sample large_gemm_{"matmul", {random_.floats({512, 512}), random_.floats({512, 512})}};
};

TEST_F(Contracts, EachLibraryIsLoadedByTheFirstModelThatNeedsIt) {
  run_rightly(*context_of(negation_), negation_);
  EXPECT_TRUE(controls_->loaded_libraries.empty());
  context_of(convolution_);
  EXPECT_EQ(controls_->loaded_libraries, std::set<std::string>{"libcudnn"});
}

TEST_F(Contracts, WhatIsMissingIsNamedWithItsCureAndAutoUsesTheCpu) {
  const auto expect_refusal = [&](std::string_view cause, std::string_view cure) {
    EXPECT_ERROR(context_of(large_gemm_), cause, cure);
    const auto context = context_of(large_gemm_, {.device = "auto"});
    EXPECT_NE(context->model().auto_warning().find(cure), std::string::npos)
        << context->model().auto_warning();
    run_rightly(*context, large_gemm_);
  };
  controls_->missing_library = "libcublas";
  expect_refusal("libcublas.so", "pip install -U nvidia-cublas");
  controls_->architecture = 61;
  expect_refusal("it is sm_61", "built for sm_");
  controls_->driver = Driver::kTooOld;
  expect_refusal("cudaGetDeviceCount", "install an NVIDIA driver for CUDA 13");
  controls_->driver = Driver::kWithoutGpu;
  expect_refusal("cudaGetDeviceCount", "CUDA_VISIBLE_DEVICES");
}

TEST_F(Contracts, AFullCardIsAnErrorThatPasses) {
  const auto context = context_of(large_gemm_);
  const int64_t usual = std::exchange(controls_->largest_allocation, 1 << 20);
  EXPECT_ERROR(context->run(), "cuda:0 has 1 of its 1 MiB free", "run on the CPU");
  controls_->largest_allocation = usual;
  run_rightly(*context, large_gemm_);
}

TEST_F(Contracts, AutoWeighsTheCopies) {
  const auto worthwhile = context_of(large_gemm_, {.device = "auto"});
  EXPECT_EQ(kernels_in(*worthwhile, Memory::kDevice), std::vector<std::string>{"matmul"});
  EXPECT_EQ(worthwhile->model().auto_warning(), "");
  for (const Sample& light : {convolution_, Sample{"neg", {large_gemm_.inputs[0]}}}) {
    const auto context = context_of(light, {.device = "auto"});
    EXPECT_TRUE(kernels_in(*context, Memory::kDevice).empty());
    EXPECT_NE(context->model().auto_warning().find("would not save the time"), std::string::npos);
    run_rightly(*context, light);
  }
}

TEST_F(Contracts, ASpoiledCaptureIsTriedAgainAndThenReported) {
  const auto spoil = [] { std::thread(function<Synchronize>("cudaDeviceSynchronize")).join(); };
  controls_->during_capture = spoil;
  const auto context = context_of(convolution_);
  run_rightly(*context, convolution_, 2);
  EXPECT_EQ(controls_->spoiled_captures, 1);
  controls_->during_capture = nullptr;
  run_rightly(*context, convolution_, 2);
  EXPECT_EQ(context->cuda_graph_counts().replays, 2);
  EXPECT_TRUE(context->take_warnings().empty());

  controls_->during_capture = spoil;
  const auto unlucky = context_of(convolution_);
  run_rightly(*unlucky, convolution_, 40);
  EXPECT_LT(controls_->spoiled_captures, 9);
  const std::vector<std::string> warnings = unlucky->take_warnings();
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_NE(warnings[0].find("replay no CUDA Graph"), std::string::npos);
}

TEST_F(Contracts, CapturesCanBeTurnedOff) {
  controls_->during_capture = [] { ADD_FAILURE(); };
  run_rightly(*context_of(convolution_, {.device = "cuda", .cuda_graphs = false}), convolution_, 4);
}

TEST_F(Contracts, AContextThatGoesSpoilsNoCaptureAndDestroysNoHandle) {
  const Sample transform{"rfft", {iota({2, 8})}};
  for (const Sample& sample : {convolution_, large_gemm_, transform}) {
    auto going = context_of(sample);
    going->run();
    std::future<void> gone;
    controls_->during_capture = [&] {
      gone = std::async(std::launch::async, [&] { going.reset(); });
      gone.wait_for(std::chrono::milliseconds(50));
    };
    const auto context = context_of(negation_);
    run_rightly(*context, negation_, 2);
    gone.get();
    EXPECT_EQ(context->cuda_graph_counts().replays, 1);
  }
  EXPECT_EQ(controls_->spoiled_captures, 0);
  EXPECT_EQ(controls_->destroyed_handles, 0);
}

TEST_F(Contracts, ANullStreamIsTheDefaultOneForDeviceMemory) {
  constexpr std::string_view kGraph = R"({"inputs": [{"name": "x", "dtype": "float32", "shape": [6]}],
      "nodes": [{"op": "neg", "inputs": ["x"], "outputs": ["y"]}], "outputs": ["y"]})";
  const weft_load_options options{.struct_size = sizeof options, .device = "cuda"};
  weft_model* model = nullptr;
  weft_context* context = nullptr;
  ASSERT_EQ(weft_model_load_memory(kGraph.data(), kGraph.size(), &options, &model), WEFT_OK);
  ASSERT_EQ(weft_context_create(model, &context), WEFT_OK);
  const Tensor y = Tensor::zeros(DType::kFloat32, {6});
  const Tensor on_device[] = {to_device(y), to_device(y)};
  const weft_tensor views[] = {capi::from_tensor(on_device[0], Memory::kDevice, 0),
                               capi::from_tensor(on_device[1], Memory::kDevice, 0)};
  weft_context_bind_input(context, "x", &views[0]);
  weft_context_bind_output(context, "y", &views[1]);
  void* const legacy_stream = reinterpret_cast<void*>(1);
  for (int run = 0; run < 3; ++run) {
    const Tensor x = random_.floats({6});
    function<Copy>("cudaMemcpyAsync")(views[0].data, x.bytes(), 24, kHostToDevice, legacy_stream);
    ASSERT_EQ(weft_context_run_async(context, nullptr), WEFT_OK);
    function<Copy>("cudaMemcpyAsync")(y.bytes(), views[1].data, 24, kDeviceToHost, legacy_stream);
    function<int(void*)>("cudaStreamSynchronize")(legacy_stream);
    EXPECT_TRUE(identical(y, evaluate("neg", {x})));
    ASSERT_EQ(weft_context_wait(context), WEFT_OK);
  }
  weft_context_free(context);
  weft_model_free(model);
}

TEST_F(Contracts, AStreamThatIsBeingCapturedIsRefused) {
  const auto context = context_of(negation_);
  context->run();
  void* stream = nullptr;
  void* graph = nullptr;
  function<int(void**, unsigned)>("cudaStreamCreateWithFlags")(&stream, 1);
  function<int(void*, int)>("cudaStreamBeginCapture")(stream, 0);
  std::thread([&] { EXPECT_ERROR(context->run_on(stream), "is being captured"); }).join();
  EXPECT_EQ(function<int(void*, void**)>("cudaStreamEndCapture")(stream, &graph), 0);
  run_rightly(*context, negation_);
}

TEST_F(Contracts, ConvolutionTriesEachAlgorithmAndThenItsOwnKernel) {
  const Sample transposed{"convTranspose",
                          {random_.floats({1, 4, 3, 2, 3}), random_.floats({4, 3, 2, 2, 2})},
                          {{"dilations", Ints{2, 1, 2}}, {"strides", Ints{1, 2, 1}}, {"groups", 2}}};
  for (const int refusing : {1, 2}) {
    controls_->refusing_algorithms = refusing;
    EXPECT_TRUE(matches_cpu(convolution_));
    EXPECT_TRUE(matches_cpu(transposed));
  }
  controls_->cudnn_is_out_of_memory = true;
  try {
    run(convolution_);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kOutOfMemory);
  }
}

TEST_F(Contracts, AnOldCardLeavesBFloat16ProductsToTheCpu) {
  const Sample halves{
      "conv", {random_.tensor(DType::kBFloat16, {1, 1, 4}), random_.tensor(DType::kBFloat16, {1, 1, 2})}};
  EXPECT_TRUE(has_kernel(halves));
  controls_->architecture = 75;
  gpu_ = open_gpu(0, {});
  EXPECT_FALSE(has_kernel(halves));
  EXPECT_TRUE(has_kernel(convolution_));
}

TEST_F(Contracts, AModuleFromOtherSourcesIsRefused) {
  auto* module_for = function<decltype(weft_cuda_module_for)>("weft_cuda_module_for");
  std::string digest = module_interface_digest();
  EXPECT_NE(module_for(digest.c_str()), nullptr);
  digest.back() ^= 1;
  EXPECT_EQ(module_for(digest.c_str()), nullptr);
}

TEST_F(Contracts, ManagedMemoryIsTheGpus) {
  void* data = nullptr;
  function<AllocateManaged>("cudaMallocManaged")(&data, 24, 1);
  const Tensor managed(DType::kFloat32, {6}, static_cast<std::byte*>(data));
  copy_elements(negation_.inputs[0], managed);
  DLManagedTensorVersioned* exported = capi::to_dlpack({managed, Memory::kDevice}, true);
  exported->tensor.device.type = 13;  // kDLCUDAManaged
  const capi::Located imported = capi::from_dlpack(exported);
  const auto context = context_of(negation_);
  context->set_input(0, imported.tensor, imported.memory);
  run_rightly(*context, negation_);
}

TEST_F(Contracts, PinnedMemoryIsCopiedOnce) {
  const auto pinned = std::make_shared<Allocator>(gpu_->pinned_memory());
  const Sample large{"neg", {Tensor::allocate(DType::kFloat32, {512, 512}, pinned.get())}};
  const Tensor y = Tensor::allocate(DType::kFloat32, {512, 512}, pinned.get());
  copy_elements(large_gemm_.inputs[0], large.inputs[0]);
  const auto context = context_of(large);
  context->bind_output(0, y);
  run_rightly(*context, large, 3);
  EXPECT_EQ(controls_->latest_upload, large.inputs[0].bytes());
  EXPECT_EQ(controls_->latest_download, y.bytes());
  context->set_input(0, large_gemm_.inputs[0]);
  run_rightly(*context, large, 3);
}

TEST_F(Contracts, PlansShareAlgorithmsAndTransforms) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId image = b.input("image", ValueType(DType::kFloat32, {1, 2, 6, 6}));
  const ValueId spectrum = b.add("rfft", {b.add("conv", {image, b.constant(convolution_.inputs[1])})});
  const ValueId at = b.input("at", ValueType(DType::kInt64, {Dim::unknown()}));
  b.output("y", b.add("gather", {spectrum, at}));
  Context context(model_of(graph));
  context.set_input(0, convolution_.inputs[0]);
  for (const int64_t count : {1, 90, 3, 4000}) {
    context.set_input(1, Tensor::zeros(DType::kInt64, {count}));
    context.run();
  }
  EXPECT_EQ(controls_->convolution_rankings, 1);
  EXPECT_EQ(controls_->fft_plans, 1);
}

TEST_F(Contracts, ACacheIsAppendedToWhereItLies) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId past = b.input("past", ValueType(DType::kFloat32, {2, Dim::unknown(), 8}));
  const ValueId x = b.input("x", ValueType(DType::kFloat32, {2, Dim::unknown(), 8}));
  const ValueId present = b.add("concat", {past, b.add("tanh", {x})}, {{"axis", 1}});
  b.output("present", present);
  b.output("y", b.add("attention", {x, present, present}));
  Context context(model_of(graph));
  context.link_state(0, 0);
  context.leave_output_in(0, Memory::kDevice);
  const auto step = [&](int64_t tokens) {
    context.set_input(1, random_.floats({2, tokens, 8}));
    context.run();
    return context.strided_output(0).bytes();
  };
  for (const int64_t tokens : {1030, 1, 1, 1, 1}) step(tokens);
  const std::byte* place = step(1);
  const auto [captures, replays] = context.cuda_graph_counts();
  controls_->direct_launches = 0;
  controls_->transferred_bytes = 0;
  for (int token = 0; token < 20; ++token) EXPECT_EQ(step(1), place);
  EXPECT_EQ(context.cuda_graph_counts().captures, captures);
  EXPECT_EQ(context.cuda_graph_counts().replays, replays + 20);
  EXPECT_EQ(controls_->direct_launches, 0);
  EXPECT_EQ(controls_->transferred_bytes, 20 * 2 * 64);
}

TEST_F(Contracts, TheOperandsOfALoopStayOnTheGpu) {
  constexpr std::string_view kGraph = R"({
    "inputs": [{"name": "x", "dtype": "float32", "shape": [64, 64]}, {"name": "trips", "dtype": "int64", "shape": []},
               {"name": "choice", "dtype": "bool", "shape": []}],
    "nodes": [
      {"op": "sin", "inputs": ["x"], "outputs": ["first"]},
      {"op": "loop", "inputs": ["trips", "", "first"], "outputs": ["last"], "attrs": {"carried": 1}, "subgraphs": [{
        "inputs": [{"name": "i", "dtype": "int64", "shape": []}, {"name": "go", "dtype": "bool", "shape": []},
                   {"name": "v", "dtype": "float32", "shape": [64, 64]}],
        "nodes": [{"op": "cos", "inputs": ["v"], "outputs": ["w"]}], "outputs": ["go", "w"]}]},
      {"op": "if", "inputs": ["choice", "last"], "outputs": ["chosen"], "subgraphs": [
        {"inputs": [{"name": "v", "dtype": "float32", "shape": [64, 64]}],
         "nodes": [{"op": "exp", "inputs": ["v"], "outputs": ["w"]}], "outputs": ["w"]},
        {"inputs": [{"name": "v", "dtype": "float32", "shape": [64, 64]}], 
         "nodes": [{"op": "abs", "inputs": ["v"], "outputs": ["w"]}], "outputs": ["w"]}]},
      {"op": "neg", "inputs": ["chosen"], "outputs": ["y"]}],
    "outputs": ["y"]})";
  const Graph graph = read_json_graph(Bytes::copy_of(kGraph), ".");
  Context context(model_of(graph));
  for (const int64_t trips : {9, 0, 8, 1}) {
    const std::vector<Tensor> inputs{random_.floats({64, 64}), i64({}, {trips}),
                                     bools({}, {1.0 * (trips % 2)})};
    for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
    controls_->transferred_bytes = 0;
    context.run();
    EXPECT_EQ(controls_->transferred_bytes, 2 * inputs[0].byte_size());
    EXPECT_TRUE(close(context.output(0), run_graph(graph, inputs)[0]));
  }
}

}  // namespace
}  // namespace weft::testing
