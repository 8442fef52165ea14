#include "runtime/execute/bound_plan.h"

#include <cstring>

#include "ops/core/copy.h"

namespace weft {

class BoundPlan::Call final : public Launch {
 public:
  Call(BoundPlan& owner, const Step& step, const KernelDef* kernel, NodeState* state)
      : owner_(owner), step_(step), kernel_(kernel), state_(state) {}

  void run(Stream& stream) override {
    const std::span<const Tensor> inputs = owner_.plan_.inputs_of(step_);
    with_context([&] { return describe_call(node(), inputs); },
                 [&] {
                   KernelContext c(*step_.op, *step_.attrs, inputs, owner_.plan_.outputs_of(step_), stream,
                                   *state_);
                   kernel_->run(c, instance_);
                 });
  }

  NodeRun describe_run() const {
    return {owner_.graph_, node(), *step_.op,   owner_.plan_.inputs_of(step_), owner_.plan_.outputs_of(step_),
            step_.flops,   "cpu",  step_.stream};
  }

 private:
  const Node& node() const { return owner_.graph_.nodes[step_.node]; }

  BoundPlan& owner_;
  const Step& step_;
  const KernelDef* kernel_;
  NodeState* state_;
  std::unique_ptr<Kernel> instance_;
};

BoundPlan::BoundPlan(const Program& program, const Stage& stage, std::span<const Tensor* const> inputs,
                     Workspace& workspace, FunctionRef<NodeState&(NodeId)> state_of)
    : graph_(*program.graph), workspace_(workspace), plan_(make_plan(program, stage, inputs)) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = *inputs[i];
    keys_.push_back(stage.inputs[i].keyed ? clone(input)
                                          : Tensor(input.dtype(), input.shape(), input.strides(), nullptr));
  }
  calls_.reserve(plan_.steps.size());
  for (const Step& step : plan_.steps) {
    const bool launches = step.kind == Step::Kind::kLaunch;
    calls_.emplace_back(*this, step, launches ? &workspace.cpu().kernel(*step.op) : nullptr,
                        launches ? &state_of(step.node) : nullptr);
  }
  for (int i = 0; i < static_cast<int>(plan_.locations.size()); ++i) {
    const BufferId buffer = plan_.locations[i].buffer;
    if (buffer != kNoBuffer)
      (plan_.buffers[buffer].kind == PlanBuffer::Kind::kArena ? in_arena_ : outside_arena_).push_back(i);
  }
}

BoundPlan::~BoundPlan() = default;

bool BoundPlan::suits(std::span<const Tensor* const> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = *inputs[i];
    const Tensor& key = keys_[i];
    if (input.shape() != key.shape()) return false;
    if (key.bytes() == nullptr) {
      if (input.strides() != key.strides()) return false;
    } else if (key.size() > 0 && std::memcmp(densified(input).bytes(), key.bytes(), key.byte_size()) != 0) {
      return false;
    }
  }
  return true;
}

void BoundPlan::bind(std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs) {
  if (std::byte* arena = workspace_.arena(plan_.arena_bytes); arena != arena_) {
    arena_ = arena;
    for (const int i : in_arena_) {
      const Location location = plan_.locations[i];
      plan_.tensors[i].rebind(arena + plan_.buffers[location.buffer].offset + location.offset);
    }
  }
  for (const int i : outside_arena_) {
    const Location location = plan_.locations[i];
    const PlanBuffer& buffer = plan_.buffers[location.buffer];
    const Tensor* base = (buffer.kind == PlanBuffer::Kind::kInput ? inputs : outputs)[buffer.index];
    plan_.tensors[i].rebind(base->bytes() + location.offset);
  }
}

void BoundPlan::submit(const Step& step, Call& call) {
  Stream& stream = workspace_.stream(step.stream);
  if (step.kind == Step::Kind::kSignal) {
    stream.signal(workspace_.event(step.event));
  } else if (step.kind == Step::Kind::kWait) {
    stream.wait(workspace_.event(step.event));
  } else if (RunObserver* observer = workspace_.observer) {
    observer->before(call.describe_run());
    stream.launch(call);
    stream.synchronize();
    observer->after(call.describe_run());
  } else {
    stream.launch(call);
  }
}

void BoundPlan::run(std::span<const Tensor* const> inputs, std::span<const Tensor* const> outputs) {
  bind(inputs, outputs);
  for (size_t i = 0; i < calls_.size(); ++i) {
    workspace_.interrupt.check();
    submit(plan_.steps[i], calls_[i]);
  }
  for (int index = 0; index < plan_.stream_count; ++index) workspace_.stream(index).synchronize();
}

}  // namespace weft
