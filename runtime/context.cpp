#include "runtime/context.h"

#include <algorithm>

#include "graph/inference.h"
#include "ops/core/copy.h"
#include "runtime/device/float_mode.h"
#include "runtime/execute/frame.h"
#include "runtime/overlap.h"

namespace weft {
namespace {

bool follows_advice(const Shape& shape, const Shape& advised) {
  const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  return std::equal(shape.begin(), shape.end(), advised.begin(), advised.end(), fits);
}

}  // namespace

Context::Context(std::shared_ptr<const Model> model)
    : model_(std::move(model)),
      allocator_(std::make_shared<Allocator>()),
      workspace_(std::make_unique<Workspace>(model_->workers(), model_->gpu(), allocator_)),
      frame_(std::make_unique<Frame>(model_->program(), *workspace_)),
      inputs_(model_->graph().inputs.size()),
      outputs_(model_->graph().outputs.size()) {
  if (GpuWorkspace* gpu = workspace_->gpu()) gpu->records = model_->uses_cuda_graphs();
  frame_->reseed();
  for (size_t left = model_->graph().state_count; left > 0; --left)
    link_state(outputs_.size() - left, inputs_.size() - left);
}

Context::~Context() {
  if (GpuWorkspace* gpu = workspace_->gpu()) gpu->settle_quietly();
}

void Context::check_index(size_t index, size_t count, std::string_view what) {
  require(index < count, "there is no ", what, ' ', index, "; the model has ", count);
}

void Context::check_device_tensor(const Tensor& tensor, Memory memory) const {
  if (memory == Memory::kHost) return;
  require(model_->gpu() != nullptr,
          "device memory was named, but the model runs on the CPU alone; expected host memory");
  require(tensor.kind() == ValueKind::kTensor, "a sequence or an empty optional cannot lie in device memory");
  const int64_t size = tensor.defined() ? std::max<int64_t>(element_size(tensor.dtype()), 1) : 1;
  require(reinterpret_cast<intptr_t>(tensor.bytes()) % size == 0, "the device address of ", tensor,
          " is misaligned; expected a multiple of ", size);
}

// A small tensor is better copied to the arena, whose fixed address suits a CUDA Graph.
bool Context::is_large_and_pinned(const Tensor& tensor, Memory memory) const {
  constexpr int64_t kLeastBytes = 1 << 18;
  return model_->gpu() != nullptr && memory == Memory::kHost && tensor.defined() &&
         tensor.kind() == ValueKind::kTensor && tensor.dense() && tensor.byte_size() >= kLeastBytes &&
         model_->gpu()->is_pinned(tensor.bytes());
}

std::vector<std::string> Context::take_warnings() {
  if (GpuWorkspace* gpu = workspace_->gpu()) {
    for (std::string& warning : std::exchange(gpu->warnings, {})) warnings_.push_back(std::move(warning));
  }
  return std::exchange(warnings_, {});
}

Context::GraphCounts Context::cuda_graph_counts() const {
  const GpuWorkspace* gpu = workspace_->gpu();
  return gpu != nullptr ? GraphCounts{gpu->recordings, gpu->replays} : GraphCounts();
}

bool Context::binds_device_memory() const {
  const auto is_on_device = [](const Input& input) {
    return input.bound.defined() && input.bound_memory == Memory::kDevice;
  };
  return std::ranges::any_of(inputs_, is_on_device) ||
         std::ranges::count(outputs_, Memory::kDevice, &Output::memory) > 0;
}

bool Context::is_made_on_gpu(size_t index) const { return frame_->output_made_on_gpu(index); }

void Context::warn_once(std::string warning) {
  warnings_.push_back(std::move(warning));
  warned_ = true;
}

// Holding the memory of an earlier output keeps it alive, and keeps runs from writing to it.
std::shared_ptr<const Storage> Context::lender_of(const Tensor& tensor) const {
  if (!has_run_ || tensor.size() == 0) return nullptr;
  if (std::shared_ptr<const Storage> storage = frame_->output_storage_at(tensor.bytes())) return storage;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    if (const Tensor& result = frame_->output(i); result.owner() && may_overlap(result, tensor))
      return result.owner();
    if (may_overlap(output.moved, tensor)) return output.moved.owner();
    if (output.lender && may_overlap(output.bound, tensor)) return output.lender;
  }
  for (const Input& input : inputs_) {
    if (input.lender && may_overlap(input.bound, tensor)) return input.lender;
  }
  return nullptr;
}

void Context::set_input(size_t index, const Tensor& tensor, Memory memory) {
  check_index(index, inputs_.size(), "input");
  check_device_tensor(tensor, memory);
  const GraphInput& declared = model_->graph().inputs[index];
  const ValueType& type = model_->input_type(index);
  if (!conforms(tensor, type))
    fail("input ", quote(declared.name), " is ", tensor, "; expected ", model_->describe(type));
  Input& input = inputs_[index];
  if (declared.advised_shape && !warned_ && !follows_advice(tensor.shape(), *declared.advised_shape)) {
    warn_once(str("input ", quote(declared.name), " has the shape ", tensor.shape(),
                  ", but the file declares ", *declared.advised_shape));
  }
  input.lender = lender_of(tensor);
  input.bound = tensor;
  input.bound_memory = memory;
  input.pinned = is_large_and_pinned(tensor, memory);
  input.carried = {};
  // The last run's tensor goes back to its owner now, and not at the next run.
  if (frame_->input(index).owner()) frame_->input(index) = {};
  bindings_changed_ = true;
}

void Context::clear_input(size_t index) {
  check_index(index, inputs_.size(), "input");
  inputs_[index].bound = {};
  inputs_[index].lender.reset();
  frame_->input(index) = {};
  bindings_changed_ = true;
}

void Context::bind_output(size_t index, const Tensor& tensor, Memory memory) {
  check_index(index, outputs_.size(), "output");
  check_device_tensor(tensor, memory);
  const ValueType& type = model_->output_type(index);
  if (tensor.defined() && (!type.plain() || !conforms(tensor, type))) {
    fail("the memory for output ", quote(model_->graph().outputs[index].name), " is ", tensor, "; expected ",
         model_->describe(type));
  }
  // Threads would race on the elements of an output that lie at one address.
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.stride(axis) != 0 || tensor.dim(axis) < 2 || tensor.size() == 0) continue;
    fail("output ", quote(model_->graph().outputs[index].name), " has the stride 0 on axis ", axis,
         "; expected an address for each element");
  }
  outputs_[index].lender = lender_of(tensor);
  outputs_[index].bound = tensor;
  outputs_rebound_ = true;
  outputs_[index].memory = memory;
  outputs_[index].pinned = is_large_and_pinned(tensor, memory);
  frame_->offer_memory(index, nullptr);
  bindings_changed_ = true;
  has_outputs_ = false;
}

void Context::leave_output_in(size_t index, Memory memory) {
  check_index(index, outputs_.size(), "output");
  require(memory == Memory::kHost || model_->output_type(index).plain(),
          "a sequence or an optional cannot lie in device memory");
  bind_output(index, {}, memory);
}

Memory Context::output_memory(size_t index) const {
  check_index(index, outputs_.size(), "output");
  return outputs_[index].memory;
}

void Context::ready_inputs() {
  has_guesses_ = false;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Input& input = inputs_[i];
    input.guessed_axis = -1;
    const GraphInput& declared = model_->graph().inputs[i];
    const ValueType& type = model_->input_type(i);
    Tensor& value = frame_->input(i);
    value = input.carried.defined() ? input.carried
            : input.bound.defined() ? input.bound
                                    : declared.default_value;
    if (!value.defined() && input.fed_by != kNotLinked) value = first_state(i);
    if (!value.defined() && type.optional) value = Tensor::nothing(type.dtype);
    if (!value.defined())
      fail("input ", quote(declared.name), " is missing; expected ", model_->describe(type));
    if (!conforms(value, type))
      fail("input ", quote(declared.name), " is ", value, "; expected ", model_->describe(type));
    if (workspace_->gpu() != nullptr) place_input(i);
  }
  check_named_dims();
}

// An input that the host itself must read is fetched for every run, since its elements may have changed.
void Context::place_input(size_t index) {
  const Input& input = inputs_[index];
  Memory memory = input.carried.defined() ? input.carried_memory
                  : input.bound.defined() ? input.bound_memory
                                          : Memory::kHost;
  if (memory == Memory::kDevice && !frame_->input_may_be_on_gpu(index)) {
    memory = Memory::kHost;
    frame_->input(index) = workspace_->gpu()->moved(frame_->input(index), memory);
  }
  frame_->set_input_residence(index,
                              {memory, input.pinned && input.bound.defined() && !input.carried.defined()});
}

// The passes took axes of one name to be equal, unless the name was only advice.
void Context::check_named_dims() {
  const auto& inputs = model_->graph().inputs;
  for (const auto& [first, other] : model_->tied_axes()) {
    const Tensor& a = frame_->input(first.input);
    const Tensor& b = frame_->input(other.input);
    if (a.kind() != ValueKind::kTensor || b.kind() != ValueKind::kTensor ||
        a.dim(first.axis) == b.dim(other.axis))
      continue;
    const bool advice = inputs[first.input].advised_shape || inputs[other.input].advised_shape;
    if (advice && warned_) continue;
    std::string complaint = str("input ", quote(inputs[other.input].name), " is ", b, "; expected ",
                                model_->describe(model_->input_type(other.input)), " with ",
                                printable(inputs[first.input].dim_names[first.axis]), " = ",
                                a.dim(first.axis), ", as in input ", quote(inputs[first.input].name));
    if (!advice) fail(complaint);
    warn_once(std::move(complaint));
  }
}

void Context::check_outputs_apart() const {
  const auto& declared = model_->graph().outputs;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& bound = outputs_[i].bound;
    if (!bound.defined()) continue;
    if (overlaps_itself(bound)) {
      fail("the memory bound to output ", quote(declared[i].name), " has the strides ", bound.strides(),
           ", which overlap; expected an address for each element");
    }
    for (size_t other = 0; other < i; ++other) {
      if (outputs_[other].memory != outputs_[i].memory || !overlap(outputs_[other].bound, bound)) continue;
      fail("outputs ", quote(declared[other].name), " and ", quote(declared[i].name),
           " are bound to memory that overlaps; expected each to have its own");
    }
  }
}

// Kernels write straight to bound memory, unless it is strided, is also an input, or has to be kept as state.
void Context::offer_bound_outputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    const bool stays_on_gpu = output.linked && frame_->output_made_on_gpu(i);
    frame_->want_output_in(i, stays_on_gpu ? Memory::kDevice : output.memory);
    if (!output.bound.defined() || !output.bound.dense() || output.linked ||
        frame_->output_memory(i) != output.memory)
      continue;
    const auto overlaps = [&](const Input& input) { return may_overlap(input.bound, output.bound); };
    frame_->offer_memory(i, std::any_of(inputs_.begin(), inputs_.end(), overlaps) ? nullptr : &output.bound,
                         output.pinned);
  }
}

void Context::finish_outputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& bound = outputs_[i].bound;
    const Tensor& result = frame_->output(i);
    if (outputs_[i].moved.defined()) outputs_[i].moved = {};
    if (!bound.defined() || bound.bytes() == result.bytes()) continue;
    if (bound.shape() != result.shape()) {
      workspace_->settle();
      fail("output ", quote(model_->graph().outputs[i].name), " is ", result,
           ", but the memory bound to it is ", bound);
    }
    if (GpuWorkspace* gpu = workspace_->gpu()) {
      gpu->copy(result, frame_->output_memory(i), bound, outputs_[i].memory);
    } else {
      copy_elements(result, bound);
    }
  }
}

void Context::submit() {
  const Allocator::Scope scope(*allocator_);
  const auto forget_cancellation = [](Interrupt* interrupt) { interrupt->clear(); };
  const std::unique_ptr<Interrupt, decltype(forget_cancellation)> interrupt(&workspace_->interrupt,
                                                                            forget_cancellation);
  interrupt->begin_run();
  has_run_ = true;
  has_outputs_ = false;
  const auto check = [&] { interrupt->check(); };
  const CheckpointScope checkpoints(check);
  const FlushSubnormals flush(model_->flushes_subnormals());
  const ThreadPool::Turn turn(model_->workers());
  workspace_->settle();
  if (outputs_rebound_) check_outputs_apart();
  outputs_rebound_ = false;
  if (bindings_changed_ || workspace_->gpu() != nullptr) {
    ready_inputs();
    offer_bound_outputs();
    bindings_changed_ = false;
  }
  has_guesses_ ? run_from_guesses() : frame_->run();
  check_capacities();
  finish_outputs();
}

void Context::run() {
  submit();
  workspace_->settle();
  commit();
}

void Context::follow(void* cuda_stream) {
  require(workspace_->gpu() != nullptr, "a CUDA stream was given, but the model runs on the CPU alone");
  workspace_->gpu()->follow(cuda_stream);
}

void Context::run_on(void* cuda_stream) {
  follow(cuda_stream);
  submit();
  workspace_->gpu()->lead(cuda_stream);
  commit();
}

void Context::synchronize() { workspace_->settle(); }

const Tensor& Context::output(size_t index) const {
  const Tensor& result = strided_output(index);
  const Output& output = outputs_[index];
  if ((result.dense() && !frame_->overwrites(index)) || output.bound.defined() || &result == &output.moved)
    return result;
  const Allocator::Scope scope(*allocator_);
  if (!output.moved.defined())
    output.moved = output.memory == Memory::kHost ? clone(result) : workspace_->gpu()->cloned(result);
  return output.moved;
}

const Tensor& Context::strided_output(size_t index) const {
  check_index(index, outputs_.size(), "output");
  require(has_outputs_, "there are no outputs to read; expected a successful run first");
  const Output& output = outputs_[index];
  if (output.bound.defined()) return output.bound;
  if (frame_->output_memory(index) == output.memory) return frame_->output(index);
  const Allocator::Scope scope(*allocator_);
  if (!output.moved.defined()) output.moved = workspace_->gpu()->moved(frame_->output(index), output.memory);
  return output.moved;
}

void Context::set_seed(uint64_t seed) {
  workspace_->seed = seed;
  frame_->reseed();
}

Interrupt& Context::interrupt() { return workspace_->interrupt; }

void Context::set_observer(RunObserver* observer) {
  workspace_->observer = observer;
  workspace_->workers().counts = observer != nullptr ? observer->loop_counts() : nullptr;
}

Allocator* Context::device_allocator() {
  return workspace_->gpu() != nullptr ? &workspace_->gpu()->allocator() : nullptr;
}

void Context::trim() {
  workspace_->settle();
  for (Output& output : outputs_) output.moved = {};
  for (Input& input : inputs_) input.zeros = input.restored = {};
  frame_->trim();
  workspace_->trim();
  bindings_changed_ = true;
  has_outputs_ = false;
}

std::vector<const Plan*> Context::plans() {
  const Allocator::Scope scope(*allocator_);
  workspace_->interrupt.begin_run();
  workspace_->settle();
  ready_inputs();
  offer_bound_outputs();
  return frame_->plans();
}

}  // namespace weft
