#include "tests/cuda/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "runtime/device/open_gpu.h"
#include "runtime/execute/gpu_workspace.h"
#include "runtime/plan/extent.h"
#include "runtime/plan/plan.h"

namespace weft::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

bool launches_on_gpu(Context& context, std::string_view op) {
  const std::vector<Step>& steps = context.plans().at(0)->steps;
  return std::any_of(steps.begin(), steps.end(), [&](const Step& step) {
    return step.kind == Step::Kind::kLaunch && step.memory == Memory::kDevice && step.op->name == op;
  });
}

// Random ops count on the host, and a large sort waits to see its keys.
bool can_be_captured(const Sample& sample) {
  return !get_op(sample.op).stateful && !(sample.op == "sortCooIndices" && sample.inputs[0].dim(0) >= 32768);
}

AssertionResult gives(Context& context, const std::vector<Tensor>& expected, double tolerance) {
  context.run();
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool exact = tolerance == 0 || !kAllTypes.contains(expected[i].dtype());
    AssertionResult result =
        exact ? identical(context.output(i), expected[i]) : close(context.output(i), expected[i], tolerance);
    if (!result) return result << " in output " << i;
  }
  return AssertionSuccess();
}

std::vector<Tensor> present_inputs(const Sample& sample) {
  std::vector<Tensor> inputs = sample.inputs;
  std::erase_if(inputs, [](const Tensor& input) { return !input.defined(); });
  return inputs;
}

}  // namespace

Graph graph_of(const Sample& sample) {
  Graph graph;
  GraphBuilder b(graph);
  std::vector<ValueId> inputs;
  for (const Tensor& input : sample.inputs)
    inputs.push_back(input.defined()
                         ? b.input(str('x', inputs.size()), ValueType(input.dtype(), to_dims(input.shape())))
                         : kNoValue);
  b.set_origin("tested");
  for (const ValueId output : b.add_multi(sample.op, inputs, sample.attrs, sample.output_count))
    b.output(str('y', graph.outputs.size()), output);
  return graph;
}

void OnGpu::SetUp() {
  try {
    gpu_ = open_gpu(0, {});
  } catch (const Error& error) {
    GTEST_SKIP() << "nothing was tested on a GPU: " << error.what();
  }
}

void* OnEmulator::find_function(const char* name) {
  const char* module = secure_getenv("WEFT_CUDA_MODULE");
  void* loaded = module != nullptr ? dlopen(module, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  return loaded != nullptr ? dlsym(loaded, name) : nullptr;
}

void OnEmulator::SetUp() {
  OnGpu::SetUp();
  auto* controls = function<decltype(weft_emulator_controls)>("weft_emulator_controls");
  if (controls == nullptr) GTEST_SKIP() << "this needs the emulator";
  controls_ = controls();
}

void OnEmulator::TearDown() {
  if (controls_ == nullptr) return;
  std::destroy_at(controls_);
  std::construct_at(controls_);
}

std::vector<std::string> kernels_in(Context& context, Memory memory) {
  std::vector<std::string> ops;
  for (const Plan* plan : context.plans()) {
    for (const Step& step : plan->steps) {
      if (step.kind == Step::Kind::kLaunch && step.memory == memory && step.op->name != "copy")
        ops.push_back(step.op->name);
    }
  }
  return ops;
}

std::shared_ptr<const Model> OnGpu::model_of(const Graph& graph, bool optimize) const {
  return Model::create(graph, {.threads = 1, .device = "cuda", .optimize = optimize, .gpu = gpu_});
}

Tensor OnGpu::to_device(const Tensor& tensor) const {
  const Extent extent = extent_of(tensor, 0);
  const Tensor bytes(DType::kUInt8, {extent.end - extent.begin}, tensor.bytes() + extent.begin);
  const auto allocator = std::make_shared<Allocator>(gpu_->device_memory());
  const Tensor copy = upload(bytes, *allocator, *gpu_->make_stream(allocator));
  return {tensor.dtype(), tensor.shape(), tensor.strides(), copy.bytes() - extent.begin, copy.owner()};
}

bool OnGpu::has_kernel(const Sample& sample) const {
  const std::vector<std::string_view> names = cuda_module().op_names();
  if (std::find(names.begin(), names.end(), sample.op) == names.end()) return false;
  const Graph graph = graph_of(sample);
  return gpu_->refusal(graph, graph.nodes.back()).empty();
}

AssertionResult OnGpu::matches_cpu(const Sample& sample) const try {
  const std::vector<Tensor> expected =
      evaluate_all(sample.op, sample.inputs, sample.attrs, sample.output_count);
  const std::vector<Tensor> inputs = present_inputs(sample);
  Context context(model_of(graph_of(sample), /*optimize=*/false));
  for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
  const bool has_work =
      std::any_of(expected.begin(), expected.end(), [](const Tensor& y) { return y.size() > 0; });
  if (has_work && !launches_on_gpu(context, sample.op))
    return AssertionFailure() << describe(sample) << " fell back to the CPU";
  Random random(7);
  for (int run = 0; run < 4; ++run) {
    for (size_t i = 0; run == 3 && i < inputs.size(); ++i)
      context.set_input(i, to_device(scrambled(inputs[i], random)), Memory::kDevice);
    context.set_seed(0);
    if (AssertionResult result = gives(context, expected, sample.tolerance); !result)
      return result << " of run " << run << " of " << describe(sample);
  }
  if (has_work && can_be_captured(sample) && context.cuda_graph_counts().replays == 0)
    return AssertionFailure() << describe(sample) << " was not captured";
  return AssertionSuccess();
} catch (const Error& error) {
  return AssertionFailure() << describe(sample) << ": " << error.what();
}

Tensor OnGpu::run(const Sample& sample) const {
  Context context(model_of(graph_of(sample), /*optimize=*/false));
  const std::vector<Tensor> inputs = present_inputs(sample);
  for (size_t i = 0; i < inputs.size(); ++i) context.set_input(i, inputs[i]);
  context.run();
  return context.output(0);
}

}  // namespace weft::testing
