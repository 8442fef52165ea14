#include "runtime/execute/frame.h"

#include <algorithm>

#include "graph/inference.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "runtime/plan/growth.h"

namespace weft {
namespace {

constexpr size_t kPlansPerStage = 16;

// A subgraph was checked and optimised for its declared types, so nothing else may reach it.
void check_argument(const GraphInput& input, const ValueType& type, const Tensor& argument) {
  if (!conforms(argument, type))
    fail("the subgraph's input ", quote(input.name), " is ", argument, "; expected ", type);
}

// What an output holds until its kernel sets it, and so what a loop of no iterations stacks.
Tensor empty_value(const ValueType& type) {
  Shape shape = type.ranked ? Shape() : Shape{0};
  for (const Dim dim : type.dims) shape.push_back(dim.known() ? dim.value() : 0);
  return type.plain() && element_count(shape) == 0 ? Tensor::allocate(type.dtype, shape)
                                                   : Tensor::nothing(type.dtype);
}

bool same_elements(const Tensor& a, const Tensor& b) {
  return a.bytes() == b.bytes() && a.shape() == b.shape() && a.strides() == b.strides();
}

/// Leaves first one that nobody else holds, or none.
void take_free_buffer(std::array<std::shared_ptr<Buffer>, 2>& buffers) {
  if (buffers[0].use_count() > 1) buffers[0].swap(buffers[1]);
  if (buffers[0].use_count() > 1) buffers[0].reset();
}

// Such an op's types were checked against its subgraphs when the graph was built; its kernel checks the rest.
void run_with_subgraphs(const OpDef& op, const Attributes& attrs, std::span<Tensor> inputs,
                        std::span<Tensor> outputs, HostServices& services, NodeState& state) {
  if (!op.strided) std::transform(inputs.begin(), inputs.end(), inputs.begin(), densified);
  KernelContext c(op, attrs, inputs, outputs, services, state);
  std::unique_ptr<Kernel> instance;
  services.scratch_memory().reset();
  op.cpu.run(c, instance);
}

}  // namespace

// The state of a node that is random or has subgraphs.
class Frame::Caller final : public NodeState {
 public:
  void call_subgraph(int index, std::span<const Tensor> arguments, std::span<Tensor> results) override {
    frames[index]->call(arguments, results);
  }

  std::vector<std::unique_ptr<Frame>> frames;
};

Frame::Frame(const Program& program, Workspace& workspace)
    : program_(program), graph_(*program.graph), workspace_(workspace), slots_(program.slot_count) {
  for (size_t id = 0; id < slots_.size(); ++id) slots_[id].memory = program.homes[id].memory;
  for (const Stage& stage : program.stages) {
    StageOperands& operands = stages_.emplace_back().operands;
    for (const StageInput& input : stage.inputs) operands.inputs.push_back(&slot(input.value).value);
    for (const ValueId output : stage.outputs) operands.outputs.push_back(&slot(output).value);
  }
  for (const GraphOutput& output : graph_.outputs)
    slot(output.value).value = graph_.values[output.value].constant;
  for (const auto& [node, key] : program.random_keys) states_[node] = std::make_unique<Caller>();
  for (const auto& [node, subprograms] : program.subprograms) {
    const auto& caller = states_[node] = std::make_unique<Caller>();
    for (const auto& subprogram : subprograms)
      caller->frames.emplace_back(std::make_unique<Frame>(*subprogram, workspace))->expect_any_feedback();
  }
}

Frame::~Frame() = default;

void Frame::want_output_in(size_t index, Memory memory) {
  const ValueId value = graph_.outputs[index].value;
  Slot& output = slot(value);
  if (output.memory == memory || home(value).host_only) return;
  output = {.memory = memory, .start = output.start, .overwritten = output.overwritten};
}

void Frame::set_input_residence(size_t index, Residence residence) {
  Slot& input = slot(graph_.inputs[index].value);
  input.memory = residence.memory;
  input.pinned = residence.pinned;
}

void Frame::offer_memory(size_t output, const Tensor* memory, bool pinned) {
  Slot& result = slot(graph_.outputs[output].value);
  result.offered = memory;
  result.pinned = memory != nullptr && pinned;
}

void Frame::expect_feedback(size_t output, size_t input) {
  const ValueId value = graph_.outputs[output].value;
  const ValueId last = graph_.inputs[input].value;
  if (extending_op(graph_, value, last) != nullptr) return grow_in_place(value, input);
  const ValueId whole = sliding_whole(graph_, value, last);
  if (whole == kNoValue || slot(value).start != nullptr) return;
  slot(value).start = &this->input(input);
  stage_of(value).operands.sliding.push_back({value, whole});
  stage_of(value).plans.clear();
}

// A subgraph cannot tell which results will come back, nor who else reads its arguments.
void Frame::expect_any_feedback() {
  for (const GraphOutput& output : graph_.outputs) {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const ValueId input = graph_.inputs[i].value;
      const OpDef* op = extending_op(graph_, output.value, input);
      if (op != nullptr && !op->growth.overwrites && !graph_.values[input].type.static_shape())
        grow_in_place(output.value, i);
    }
  }
}

void Frame::grow_in_place(ValueId value, size_t input) {
  if (slot(value).start != nullptr) return;
  slot(value).start = &this->input(input);
  slot(value).overwritten = graph_.nodes[graph_.values[value].producer].op->growth.overwrites;
  stage_of(value).operands.growing.push_back({value, graph_.inputs[input].capacity});
  stage_of(value).plans.clear();
}

Frame::StageState& Frame::stage_of(ValueId value) {
  size_t stage = 0;
  while (program_.stages[stage].end <= graph_.values[value].producer) ++stage;
  return stages_[stage];
}

const Tensor& Frame::value_of(ValueId value) {
  const Tensor& constant = graph_.values[value].constant;
  return constant.defined() ? constant : slot(value).value;
}

NodeState& Frame::state_of(NodeId node) {
  const auto found = states_.find(node);
  return found == states_.end() ? stateless_ : *found->second;
}

// Plans are kept for shapes that come back. Those of state that grows do not, nor those that fill the cache.
std::unique_ptr<BoundPlan> Frame::adapt_or_plan(const Stage& stage, StageState& state) {
  auto& plans = state.plans;
  const bool drifts = !state.operands.growing.empty() || plans.size() == kPlansPerStage;
  const Plan* previous = drifts && !plans.empty() ? &plans.front()->plan() : nullptr;
  std::unique_ptr<BoundPlan> elastic;
  if (const auto found = std::ranges::find_if(plans, &BoundPlan::elastic); found != plans.end()) {
    elastic = std::move(*found);
    plans.erase(found);
    if (elastic->refit(state.operands)) return elastic;
    previous = &elastic->plan();
  }
  const auto node_state = [this](NodeId node) -> NodeState& { return state_of(node); };
  return std::make_unique<BoundPlan>(program_, stage, state.operands, previous, workspace_, node_state);
}

BoundPlan& Frame::plan_for(const Stage& stage, StageState& state) {
  if (workspace_.gpu() != nullptr) {
    std::vector<Residence>& residences = state.operands.residences;
    const auto add = [&](ValueId value) { residences.push_back({slot(value).memory, slot(value).pinned}); };
    residences.clear();
    for (const StageInput& input : stage.inputs) add(input.value);
    for (const ValueId output : stage.outputs) add(output);
  }
  auto& plans = state.plans;
  auto found =
      std::find_if(plans.begin(), plans.end(), [&](const auto& plan) { return plan->suits(state.operands); });
  if (found == plans.end()) {
    std::unique_ptr<BoundPlan> plan = adapt_or_plan(stage, state);
    if (plans.size() == kPlansPerStage) plans.pop_back();
    found = plans.insert(plans.end(), std::move(plan));
  }
  std::rotate(plans.begin(), found, found + 1);
  return *plans.front();
}

void Frame::provide_memory(Slot& slot, const PlanOutput& output) {
  if (slot.offered != nullptr && slot.offered->shape() == output.layout.shape()) {
    slot.value = *slot.offered;
    return;
  }
  slot.value = output.layout;
  slot.value.rebind(output.lead > 0 ? slide(slot, output) : place(slot, output));
  if (slot.start != nullptr) slot.latest = slot.value;
  slot.capacity = output.capacity;
  slot.value.set_owner(slot.buffers[0]);
}

// Only the latest result may be continued in place: nobody holds a view of what lies beyond it.
std::byte* Frame::place(Slot& slot, const PlanOutput& output) {
  auto& [buffer, other] = slot.buffers;
  if (output.grows && buffer && buffer->data() == slot.latest.bytes() && slot.capacity == output.capacity &&
      same_elements(*slot.start, slot.latest)) {
    other.reset();
    return buffer->data();
  }
  take_free_buffer(slot.buffers);
  reserve(buffer, byte_size(output.layout.dtype(), element_count(output.capacity)),
          workspace_.allocator(slot.memory));
  return buffer->data();
}

std::byte* Frame::slide(Slot& slot, const PlanOutput& output) {
  constexpr int64_t kLeastRunsPerCopy = 4;
  const int64_t bytes = output.lead + output.layout.byte_size();
  const std::shared_ptr<Buffer>& buffer = slot.buffers[0];
  std::byte* start = slot.latest.bytes();
  if (buffer && buffer->holds(start) && same_elements(*slot.start, slot.latest) &&
      start - buffer->data() + bytes <= buffer->size())
    return start + output.lead;
  take_free_buffer(slot.buffers);
  // The other one too, or a run long after the first would allocate it.
  for (std::shared_ptr<Buffer>& either : slot.buffers) {
    if (either.use_count() <= 1)
      reserve(either, bytes + std::max(bytes, checked_mul(output.lead, kLeastRunsPerCopy)),
              workspace_.allocator(slot.memory));
  }
  return buffer->data() + output.lead;
}

void Frame::run_planned(const Stage& stage, StageState& state) {
  BoundPlan& plan = plan_for(stage, state);
  for (size_t i = 0; i < stage.outputs.size(); ++i)
    provide_memory(slot(stage.outputs[i]), plan.plan().outputs[i]);
  plan.run(state.operands);
}

// The kernel would have the CPU copy an argument that it passes on but that owns nothing.
Tensor Frame::argument_in(Memory memory, ValueId value) {
  if (value == kNoValue) return {};
  if (graph_.values[value].constant.defined())
    return memory == Memory::kDevice ? program_.device_weights.at(value) : graph_.values[value].constant;
  const Slot& given = slot(value);
  if (given.memory != memory) return workspace_.gpu()->moved(given.value, memory);
  return memory == Memory::kDevice && !given.value.owner() ? workspace_.gpu()->cloned(given.value)
                                                           : given.value;
}

void Frame::observe_eager(const Node& node, const CallMemories* call, std::vector<Tensor> inputs,
                          std::vector<Tensor> outputs, bool done) {
  RunObserver& observer = *workspace_.observer;
  const auto make_readable = [&](std::vector<Tensor>& tensors, const std::vector<Memory>& memories) {
    for (size_t i = 0; i < tensors.size() && observer.reads_elements(); ++i) {
      if (memories[i] == Memory::kDevice) tensors[i] = workspace_.gpu()->moved(tensors[i], Memory::kHost);
    }
  };
  if (call != nullptr) make_readable(inputs, call->inputs);
  if (call != nullptr && done) make_readable(outputs, call->outputs);
  const NodeRun run{graph_, node, *node.op, inputs, outputs, 0, "cpu", 0};
  done ? observer.after(run) : observer.before(run);
}

void Frame::run_eagerly(NodeId id) {
  workspace_.interrupt.check();
  if (!eager_services_) eager_services_ = std::make_unique<HostServices>(&workspace_.workers());
  const Node& node = graph_.nodes[id];
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  const auto found = program_.calls.find(id);
  const CallMemories* call = found != program_.calls.end() ? &found->second : nullptr;
  for (const ValueId input : node.inputs)
    inputs.push_back(argument_in(call != nullptr ? call->inputs[inputs.size()] : Memory::kHost, input));
  std::vector<Tensor> outputs;
  for (const ValueId output : node.outputs) {
    outputs.push_back(empty_value(graph_.values[output].type));
    if (program_.slot_of[output] != kNoSlot) slot(output).value = {};
  }

  if (workspace_.observer != nullptr) observe_eager(node, call, inputs, outputs, /*done=*/false);
  with_node_context([&] { return describe_call(node, inputs); },
                    [&] {
                      const Attributes attrs = with_fed_values(
                          node, [&](ValueId value) -> const Tensor& { return value_of(value); });
                      if (node.subgraphs.empty()) {
                        evaluate(*node.op, attrs, inputs, outputs, *eager_services_, state_of(id));
                      } else {
                        run_with_subgraphs(*node.op, attrs, inputs, outputs, *eager_services_, state_of(id));
                      }
                    });
  if (workspace_.observer != nullptr) observe_eager(node, call, inputs, outputs, /*done=*/true);

  for (size_t i = 0; i < outputs.size(); ++i) {
    const ValueType& type = graph_.values[node.outputs[i]].type;
    if (!conforms(outputs[i], type)) fail(describe(node), " gave ", outputs[i], "; expected ", type);
    if (program_.slot_of[node.outputs[i]] == kNoSlot) continue;
    Slot& result = slot(node.outputs[i]);
    const bool is_there = result.memory == (call != nullptr ? call->outputs[i] : Memory::kHost);
    result.value = is_there ? std::move(outputs[i]) : workspace_.gpu()->moved(outputs[i], result.memory);
  }
}

std::shared_ptr<const Storage> Frame::output_storage_at(const std::byte* address) {
  for (const GraphOutput& output : graph_.outputs) {
    for (const std::shared_ptr<Buffer>& buffer : slot(output.value).buffers) {
      if (buffer && buffer->holds(address)) return buffer;
    }
  }
  return nullptr;
}

void Frame::run() {
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = program_.stages[i];
    workspace_.settle();
    if (stage.eager) {
      run_eagerly(stage.first);
    } else {
      run_planned(stage, stages_[i]);
    }
  }
}

void Frame::call(std::span<const Tensor> arguments, std::span<Tensor> results) {
  require(arguments.size() == graph_.inputs.size() && results.size() == graph_.outputs.size(),
          "the subgraph has ", graph_.inputs.size(), " inputs and ", graph_.outputs.size(),
          " outputs; expected ", arguments.size(), " and ", results.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    check_argument(graph_.inputs[i], graph_.values[graph_.inputs[i].value].type, arguments[i]);
    input(i) = arguments[i];
  }
  run();
  workspace_.settle();
  for (size_t i = 0; i < results.size(); ++i) results[i] = output(i);
  // Holding on to these would keep the buffers that they came from out of use.
  drop_values();
}

void Frame::drop_values() {
  for (size_t i = 0; i < graph_.inputs.size(); ++i) input(i) = {};
  for (const Stage& stage : program_.stages) {
    for (const ValueId output : stage.outputs) slot(output).value = {};
  }
}

std::vector<const Plan*> Frame::plans() {
  if (!stages_.empty() && !program_.stages[0].eager) plan_for(program_.stages[0], stages_[0]);
  std::vector<const Plan*> latest;
  for (const StageState& state : stages_) {
    if (!state.plans.empty()) latest.push_back(&state.plans.front()->plan());
  }
  return latest;
}

void Frame::for_each_random_node(FunctionRef<void(uint64_t key, NodeState& state)> visit) {
  for (const auto& [node, caller] : states_) {
    const auto key = program_.random_keys.find(node);
    if (key != program_.random_keys.end()) visit(key->second, *caller);
    for (const auto& frame : caller->frames) frame->for_each_random_node(visit);
  }
}

void Frame::reseed() {
  for_each_random_node([&](uint64_t key, NodeState& state) {
    state.seed = key + workspace_.seed * 0x9e3779b97f4a7c15ULL;
    state.position = 0;
  });
}

void Frame::trim() {
  drop_values();
  for (Slot& slot : slots_) slot.buffers = {};
  for (StageState& state : stages_) state.plans.clear();
  eager_services_.reset();
  for (const auto& [node, caller] : states_) {
    for (const auto& frame : caller->frames) frame->trim();
  }
}

}  // namespace weft
