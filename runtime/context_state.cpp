// The part of Context that carries state from run to run.
#include <algorithm>

#include "graph/inference.h"
#include "ops/core/lock_notice.h"
#include "runtime/context.h"
#include "runtime/execute/frame.h"
#include "runtime/plan/growth.h"
#include "runtime/saved_state.h"

namespace weft {

void Context::link_state(size_t output, size_t input) {
  check_index(output, outputs_.size(), "output");
  check_index(input, inputs_.size(), "input");
  const ValueType& from = model_->output_type(output);
  const ValueType& to = model_->input_type(input);
  if (!can_feed(from, to)) {
    fail("output ", quote(model_->graph().outputs[output].name), " is ", model_->describe(from),
         ", so it cannot feed input ", quote(model_->graph().inputs[input].name), ", which is ",
         model_->describe(to));
  }
  inputs_[input].fed_by = output;
  outputs_[output].linked = true;
  frame_->offer_memory(output, nullptr);
  frame_->expect_feedback(output, input);
  bindings_changed_ = true;
}

void Context::reset_state() {
  for (Input& input : inputs_) input.carried = {};
  bindings_changed_ = true;
}

// Zeros. A named size, such as the batch, is that of another input. A cache is empty, and otherwise as large
// as what is joined to it. Any other free size is 0.
Tensor Context::first_state(size_t index) {
  const ValueType& type = model_->input_type(index);
  if (type.kind == ValueKind::kSequence) return Tensor::sequence(type.dtype, {});
  if (!type.ranked)
    fail("input ", quote(model_->graph().inputs[index].name),
         " has no declared shape, so its first state must be bound");
  const auto size_of = [&](Dim dim) -> std::optional<int64_t> {
    if (dim.known()) return dim.value();
    const Dim declared = as_declared(dim);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Dims& dims = model_->input_type(i).dims;
      for (int axis = 0; axis < std::min(dims.size(), inputs_[i].bound.rank()); ++axis) {
        if (as_declared(dims[axis]) == declared) return inputs_[i].bound.dim(axis);
      }
    }
    return std::nullopt;
  };
  const Graph& graph = model_->graph();
  Input& input = inputs_[index];
  const ValueId next = graph.outputs[input.fed_by].value;
  const int growing_axis = growth_axis(graph, next, graph.inputs[index].value);
  Shape shape;
  const Dims& next_dims = model_->output_type(input.fed_by).dims;
  for (const Dim dim : type.dims) {
    std::optional<int64_t> size = size_of(dim);
    if (!size && growing_axis >= 0 && shape.size() != growing_axis) size = size_of(next_dims[shape.size()]);
    if (!size && shape.size() != growing_axis && input.guessed_axis < 0) input.guessed_axis = shape.size();
    shape.push_back(size.value_or(0));
  }
  has_guesses_ = has_guesses_ || input.guessed_axis >= 0;
  if (!input.zeros.defined() || input.zeros.shape() != shape) input.zeros = Tensor::zeros(type.dtype, shape);
  return input.zeros;
}

std::string Context::describe_guess(size_t index) const {
  return str("input ", quote(model_->graph().inputs[index].name),
             " is state that was not bound, and nothing gives the size of its axis ",
             inputs_[index].guessed_axis, ", so it started as ", frame_->input(index));
}

// The guess is right for a cache, and wrong for a batch, which then fails or stays empty.
void Context::run_from_guesses() {
  constexpr std::string_view kCure = "; bind its first value, such as zeros of the right shape";
  const auto is_guess = [](const Input& input) { return input.guessed_axis >= 0; };
  try {
    frame_->run();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    fail(error.what(), ". Note that ",
         describe_guess(std::ranges::find_if(inputs_, is_guess) - inputs_.begin()), kCure);
  }
  const auto is_empty = [](const Input& input) { return input.bound.defined() && input.bound.size() == 0; };
  if (std::ranges::any_of(inputs_, is_empty)) return;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!is_guess(inputs_[i]) || frame_->output(inputs_[i].fed_by).size() > 0) continue;
    workspace_->settle();
    fail(describe_guess(i), " and would stay empty", kCure);
  }
}

void Context::check_capacities() {
  const Graph& graph = model_->graph();
  for (size_t i = graph.caller_inputs().size(); i < inputs_.size(); ++i) {
    const int64_t capacity = graph.inputs[i].capacity;
    if (capacity == 0) continue;
    const Tensor& now = frame_->input(i);
    const Tensor& next = frame_->output(inputs_[i].fed_by);
    for (int axis = 0; axis < std::min(now.rank(), next.rank()); ++axis) {
      if (next.dim(axis) <= std::max(now.dim(axis), capacity)) continue;
      workspace_->settle();
      fail(ErrorCode::kLimit, "state ", quote(graph.inputs[i].name), " would grow to ", next,
           "; expected at most its capacity, ", capacity, ", along axis ", axis);
    }
  }
}

void Context::commit() {
  for (Input& input : inputs_) {
    if (input.fed_by == kNotLinked) continue;
    input.carried = frame_->output(input.fed_by);
    input.carried_memory = frame_->output_memory(input.fed_by);
    bindings_changed_ = true;
  }
  has_outputs_ = true;
}

void Context::prepare() {
  // State passes through two buffers in turn, and its first value may be laid out otherwise.
  constexpr int kRehearsals = 3;
  const Graph& graph = model_->graph();
  const auto rewind = [this](Context* /*self*/) {
    reset_state();
    frame_->reseed();
    has_outputs_ = false;
  };
  const std::unique_ptr<Context, decltype(rewind)> guard(this, rewind);
  reset_state();
  for (int i = 0; i < kRehearsals; ++i) {
    run();
    for (size_t input = 0; input < inputs_.size(); ++input) {
      const Tensor& next = inputs_[input].carried;
      if (!next.defined() || next.shape() == frame_->input(input).shape()) continue;
      warnings_.push_back(
          str("state ", quote(graph.inputs[input].name), " changes shape, so runs will allocate"));
      return;
    }
  }
  const std::vector<Stage>& stages = model_->program().stages;
  if (const auto eager = std::ranges::find_if(stages, &Stage::eager); eager != stages.end())
    warnings_.push_back(
        str(describe(graph.nodes[eager->first]), " cannot be planned, so runs will allocate"));
  workspace_->make_streams(1);
  if (const std::string_view reason = workspace_->stream(0).resource<LockNotice>().reason; !reason.empty())
    warnings_.push_back(str(reason, ", so runs will take locks"));
}

std::string Context::save_state() {
  const Allocator::Scope scope(*allocator_);
  workspace_->settle();
  SavedState saved{.seed = workspace_->seed};
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Input& input = inputs_[i];
    if (input.fed_by == kNotLinked) continue;
    const Tensor& value = input.carried.defined() ? input.carried : input.bound;
    const Memory memory = input.carried.defined() ? input.carried_memory : input.bound_memory;
    const bool on_gpu = value.defined() && memory == Memory::kDevice;
    saved.values.emplace_back(model_->graph().inputs[i].name,
                              on_gpu ? workspace_->gpu()->moved(value, Memory::kHost) : value);
  }
  frame_->for_each_random_node(
      [&](uint64_t key, NodeState& state) { saved.positions[key] = state.position; });
  return encode_state(saved);
}

void Context::restore_state(std::string_view bytes) {
  const Allocator::Scope scope(*allocator_);
  workspace_->settle();
  SavedState saved = decode_state(bytes);
  auto entry = saved.values.begin();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].fed_by == kNotLinked) continue;
    const std::string& name = model_->graph().inputs[i].name;
    require(entry != saved.values.end() && entry->first == name, "the saved state lacks ", quote(name),
            "; expected that of the same model, with the same inputs linked");
    const Tensor& value = entry++->second;
    if (value.defined() && !conforms(value, model_->input_type(i)))
      fail("the saved state of ", quote(name), " is ", value, "; expected ",
           model_->describe(model_->input_type(i)));
  }
  if (entry != saved.values.end())
    fail("the saved state has ", quote(entry->first),
         ", which is no state here; expected it to be linked first");

  entry = saved.values.begin();
  for (Input& input : inputs_) {
    if (input.fed_by == kNotLinked) continue;
    input.carried = input.restored = entry++->second;
    input.carried_memory = Memory::kHost;
  }
  set_seed(saved.seed);
  frame_->for_each_random_node([&](uint64_t key, NodeState& state) {
    if (const auto found = saved.positions.find(key); found != saved.positions.end())
      state.position = found->second;
  });
  bindings_changed_ = true;
}

}  // namespace weft
