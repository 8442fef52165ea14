#include "runtime/execute/bound_plan.h"

#include <atomic>
#include <cstring>

#include "ops/core/copy.h"
#include "runtime/execute/gpu_submitter.h"
#include "runtime/plan/refit.h"

namespace weft {

BoundPlan::BoundPlan(const Program& program, const Stage& stage, const StageOperands& operands,
                     const Plan* previous, Workspace& workspace, FunctionRef<NodeState&(NodeId)> state_of)
    : workspace_(workspace),
      stage_(stage),
      draft_(make_draft(program, stage, operands, workspace.workers())),
      residences_(operands.residences) {
  std::optional<Plan> padded =
      previous != nullptr ? with_elastic_buffers(draft_->plan(), *previous) : std::nullopt;
  const bool keeps_draft = padded.has_value();
  plan_ = finish_plan(std::move(padded ? *padded : draft_->plan()), program.cpu_threads);
  if (keeps_draft) {
    draft_steps_ = steps_in_draft_order(plan_);
  } else {
    draft_.reset();
  }
  take_keys(operands);
  calls_.reserve(plan_.steps.size());
  for (const Step& step : plan_.steps) {
    if (step.kind != Step::Kind::kLaunch) {
      calls_.emplace_back(*program.graph, plan_, step, nullptr, nullptr);
      continue;
    }
    const KernelDef& kernel =
        step.memory == Memory::kHost ? step.op->cpu : workspace.gpu()->gpu().kernel(*step.op);
    calls_.emplace_back(*program.graph, plan_, step, &kernel, &state_of(step.node));
  }
  for (int i = 0; i < static_cast<int>(plan_.locations.size()); ++i) {
    const BufferId buffer = plan_.locations[i].buffer;
    if (buffer != kNoBuffer)
      (plan_.buffers[plan_.home_of(buffer)].kind == PlanBuffer::Kind::kArena ? in_arena_ : outside_arena_)
          .push_back(i);
  }
  workspace.make_streams(plan_.uses_gpu ? 1 : plan_.stream_count);
  if (plan_.uses_gpu) submitter_ = std::make_unique<GpuSubmitter>(plan_, calls_, workspace);
}

BoundPlan::~BoundPlan() = default;

void BoundPlan::take_keys(const StageOperands& operands) {
  keys_.clear();
  for (size_t i = 0; i < operands.inputs.size(); ++i) {
    const Tensor& input = *operands.inputs[i];
    keys_.push_back(stage_.inputs[i].keyed ? clone(input)
                                           : Tensor(input.dtype(), input.shape(), input.strides(), nullptr));
  }
}

bool BoundPlan::refit(const StageOperands& operands) {
  const Revision* revision = operands.residences == residences_ ? draft_->revise(operands) : nullptr;
  const auto restart = [&](int step) {
    calls_[step].drop_kernel_state();
    if (submitter_) submitter_->revise(step);
  };
  if (revision == nullptr || !refit_plan(plan_, draft_steps_, draft_->plan(), *revision, restart))
    return false;
  take_keys(operands);
  arenas_ = {};
  return true;
}

bool BoundPlan::suits(const StageOperands& operands) const {
  for (size_t i = 0; i < keys_.size(); ++i) {
    const Tensor& input = *operands.inputs[i];
    const Tensor& key = keys_[i];
    if (input.shape() != key.shape()) return false;
    if (key.bytes() == nullptr) {
      if (input.strides() != key.strides()) return false;
    } else if (key.size() > 0 && std::memcmp(densified(input).bytes(), key.bytes(), key.byte_size()) != 0) {
      return false;
    }
  }
  return operands.residences == residences_;
}

void BoundPlan::bind(const StageOperands& operands) {
  PerMemory<std::byte*> arenas;
  if (plan_.uses_gpu) {
    arenas = {workspace_.gpu()->arena(Memory::kHost, plan_.arena_bytes),
              workspace_.gpu()->arena(Memory::kDevice, plan_.device_arena_bytes)};
  } else {
    arenas.host = workspace_.arena(plan_.arena_bytes);
  }
  if (arenas.host != arenas_.host || arenas.device != arenas_.device) {
    arenas_ = arenas;
    for (const int i : in_arena_) {
      const Location location = plan_.locations[i];
      const PlanBuffer& buffer = plan_.buffers[plan_.home_of(location.buffer)];
      plan_.tensors[i].rebind(arenas[buffer.memory] + buffer.offset + location.offset);
    }
  }
  for (const int i : outside_arena_) {
    const Location location = plan_.locations[i];
    const PlanBuffer& buffer = plan_.buffers[plan_.home_of(location.buffer)];
    std::byte* base = buffer.kind == PlanBuffer::Kind::kInput
                          ? operands.inputs[buffer.index]->bytes()
                          : operands.outputs[buffer.index]->bytes() - plan_.outputs[buffer.index].lead;
    plan_.tensors[i].rebind(base + location.offset);
  }
}

// Events are skipped: the steps can run in the order of submission, and a fork's join covers its waits.
void BoundPlan::run_in_turn(size_t begin, size_t end) {
  for (Call& call : std::span(calls_).subspan(begin, end - begin)) {
    if (!call.step().does_work()) continue;
    workspace_.interrupt.check();
    CpuStream& stream = workspace_.stream(call.step().stream);
    if (RunObserver* observer = workspace_.observer) {
      observer->before(call.describe_run("cpu"));
      stream.launch(call);
      observer->after(call.describe_run("cpu"));
    } else {
      stream.launch(call);
    }
  }
}

// The pool is busy with the branches, so each kernel's own loops stay on its thread.
void BoundPlan::run_side_by_side(const Fork& fork) {
  std::atomic<bool> failed = false;
  workspace_.workers().parallel_for(fork.streams, [&](int64_t stream, int worker) {
    const Allocator::Scope scope(workspace_.allocator(Memory::kHost));
    try {
      for (int i = fork.begin; i < fork.end && !failed.load(std::memory_order_relaxed); ++i) {
        const Step& step = plan_.steps[i];
        if (step.stream != stream || !step.does_work()) continue;
        workspace_.interrupt.check(/*on_callers_thread=*/worker == 0);
        workspace_.stream(step.stream).launch(calls_[i]);
      }
    } catch (...) {
      failed = true;
      throw;
    }
  });
}

void BoundPlan::run(const StageOperands& operands) {
  bind(operands);
  if (submitter_) {
    submitter_->run();
    return;
  }
  size_t done = 0;
  for (const Fork& fork : plan_.forks) {
    if (workspace_.observer != nullptr) break;
    run_in_turn(done, fork.begin);
    run_side_by_side(fork);
    done = fork.end;
  }
  run_in_turn(done, calls_.size());
  for (int index = 0; index < plan_.stream_count; ++index) workspace_.stream(index).synchronize();
}

}  // namespace weft
