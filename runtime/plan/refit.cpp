#include "runtime/plan/refit.h"

#include <algorithm>

#include "runtime/plan/verify.h"

namespace weft {
namespace {

constexpr int64_t kLeastCapacityBytes = 1024;

/// The buffer that finishing the plan merged or placed in reliance on this tensor's layout, or kNoBuffer.
BufferId pinned_by(const Plan& plan, const Plan& draft, const Step& step, int tensor) {
  const int output = step.first_tensor + step.input_count;
  const BufferId written = draft.locations[output].buffer;
  if (step.op->joins && plan.buffers[plan.home_of(plan.locations[output].buffer)].has_parts) return written;
  const BufferId id = plan.locations[tensor].buffer;
  if (id == kNoBuffer) return kNoBuffer;
  if (tensor >= output) return plan.buffers[id].elastic ? kNoBuffer : draft.locations[tensor].buffer;
  if (id == plan.locations[output].buffer) return written;
  return plan.buffers[id].kind == PlanBuffer::Kind::kPart ? id : kNoBuffer;
}

bool refit_tensor(Plan& plan, const Plan& draft, const Step& step, int tensor) {
  if (const BufferId pinned = pinned_by(plan, draft, step, tensor); pinned != kNoBuffer) {
    plan.buffers[pinned].elastic = true;  // For the next plan to take up.
    return false;
  }
  plan.tensors[tensor] = draft.tensors[tensor];
  plan.locations[tensor].offset = draft.locations[tensor].offset;
  if (tensor < step.first_tensor + step.input_count) return true;
  const BufferId id = plan.locations[tensor].buffer;
  PlanBuffer& buffer = plan.buffers[id];
  if (buffer.kind == PlanBuffer::Kind::kOutput) buffer.bytes = draft.buffers[id].bytes;
  return draft.buffers[id].bytes <= buffer.bytes;
}

bool still_takes_its_output(Plan& plan, const Step& step) {
  const Tensor& output = plan.outputs_of(step).front();
  return output.dense() || step.op->writes_strided == nullptr ||
         step.op->writes_strided({*step.attrs, plan.inputs_of(step), output});
}

}  // namespace

std::optional<Plan> with_elastic_buffers(const Plan& draft, const Plan& previous) {
  if (draft.buffers.size() != previous.buffers.size()) return std::nullopt;
  const auto varies = [&](size_t id) {
    return previous.buffers[id].elastic || previous.buffers[id].bytes != draft.buffers[id].bytes;
  };
  int64_t results = 0;
  int64_t varying = 0;
  for (size_t id = 0; id < draft.buffers.size(); ++id) {
    if (draft.buffers[id].kind != PlanBuffer::Kind::kArena) continue;
    ++results;
    varying += varies(id) ? 1 : 0;
  }
  // A new batch size changes nearly all. Refitting would then save little, and keep them from sharing memory.
  if (4 * varying > 3 * results) return std::nullopt;
  Plan plan = draft;
  for (size_t id = 0; id < plan.buffers.size(); ++id) {
    PlanBuffer& buffer = plan.buffers[id];
    buffer.elastic = buffer.elastic || varies(id);
    if (buffer.elastic && buffer.kind == PlanBuffer::Kind::kArena)
      buffer.bytes = std::max(checked_mul(buffer.bytes, 2), kLeastCapacityBytes);
  }
  return plan;
}

std::vector<int> steps_in_draft_order(const Plan& plan) {
  std::vector<int> steps;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    if (plan.steps[i].does_work()) steps.push_back(i);
  }
  std::ranges::sort(steps, {}, [&](int step) { return plan.steps[step].first_tensor; });
  return steps;
}

bool refit_plan(Plan& plan, std::span<const int> steps, const Plan& draft, const Revision& revision,
                FunctionRef<void(int step)> visit) {
  bool fits = true;
  auto tensor = revision.tensors.begin();
  for (const int index : revision.steps) {
    Step* step = &plan.steps[steps[index]];
    const int end = step->first_tensor + step->input_count + step->output_count;
    for (; tensor != revision.tensors.end() && *tensor < end; ++tensor) {
      fits = refit_tensor(plan, draft, *step, *tensor) && fits;
    }
    fits = fits && still_takes_its_output(plan, *step);
    step->flops = draft.steps[index].flops;
    visit(steps[index]);
  }
  plan.outputs = draft.outputs;
  if (fits && verifies_every_plan()) verify_plan(plan);
  return fits;
}

}  // namespace weft
