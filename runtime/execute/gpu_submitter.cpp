#include "runtime/execute/gpu_submitter.h"

#include <algorithm>
#include <set>

namespace weft {
namespace {

constexpr size_t kMostRecordings = 4;
// Another thread of the program can spoil a capture now and then, and a size can cross a threshold.
constexpr int kFailuresBeforeWarning = 4;

// A replay starts only once the host has made all that it reads. So the host must not first wait for the GPU,
// or compute something while the GPU could be busy. A random op moves along its sequence on the host.
bool can_be_recorded(const Plan& plan) {
  bool gpu_has_started = false;
  bool too_late_to_feed = false;
  for (const Step& step : plan.steps) {
    const bool computes = step.kind == Step::Kind::kLaunch && step.op->name != "copy";
    if (step.memory == Memory::kDevice) {
      if (computes && step.op->stateful) return false;
      gpu_has_started = gpu_has_started || computes;
    } else if (step.kind == Step::Kind::kSignal) {
      if (too_late_to_feed) return false;
    } else if (step.kind == Step::Kind::kWait || (computes && gpu_has_started)) {
      too_late_to_feed = true;
    }
  }
  return true;
}

std::vector<int> find_witnesses(const Plan& plan) {
  std::vector<int> witnesses;
  std::set<std::tuple<PlanBuffer::Kind, Memory, int>> seen;
  for (const Step& step : plan.steps) {
    if (step.memory == Memory::kHost) continue;
    for (int i = step.first_tensor; i < step.first_tensor + step.input_count + step.output_count; ++i) {
      if (plan.locations[i].buffer == kNoBuffer) continue;
      const PlanBuffer& buffer = plan.buffers[plan.home_of(plan.locations[i].buffer)];
      if (seen.emplace(buffer.kind, buffer.memory, buffer.index).second) witnesses.push_back(i);
    }
  }
  return witnesses;
}

}  // namespace

GpuSubmitter::GpuSubmitter(const Plan& plan, std::span<Call> calls, Workspace& workspace)
    : plan_(plan),
      calls_(calls),
      workspace_(workspace),
      gpu_(*workspace.gpu()),
      recordable_(gpu_.records && can_be_recorded(plan)),
      witnesses_(find_witnesses(plan)) {
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    if (plan.steps[i].kind == Step::Kind::kSignal && plan.steps[i].memory == Memory::kHost) fed_at_ = i;
  }
}

// The host's steps are done by the time that later ones are submitted, so its events need no object.
void GpuSubmitter::submit(Call& call) {
  const Step& step = call.step();
  if (step.memory == Memory::kHost) {
    if (step.kind == Step::Kind::kLaunch) workspace_.stream(0).launch(call);
    if (step.kind == Step::Kind::kWait) gpu_.event(step.event).await();
    return;
  }
  GpuStream& stream = gpu_.stream(step.stream);
  const auto memory_of = [&](int tensor) { return plan_.buffers[plan_.locations[tensor].buffer].memory; };
  switch (step.kind) {
    case Step::Kind::kLaunch: stream.launch(call); break;
    case Step::Kind::kTransfer:
      with_context([&] { return call.describe(); },
                   [&] {
                     stream.copy(call.inputs()[0], memory_of(step.first_tensor), call.outputs()[0],
                                 memory_of(step.first_tensor + 1));
                   });
      break;
    case Step::Kind::kSignal: stream.signal(gpu_.event(step.event)); break;
    case Step::Kind::kWait:
      if (plan_.signallers[step.event] != 0) stream.wait(gpu_.event(step.event));
      break;
  }
}

void GpuSubmitter::submit_observed(Call& call, RunObserver& observer) {
  const Step& step = call.step();
  NodeRun run = call.describe_run(step.memory == Memory::kHost ? "cpu" : gpu_.gpu().name());
  std::vector<Tensor> inputs(run.inputs.begin(), run.inputs.end());
  std::vector<Tensor> outputs(run.outputs.begin(), run.outputs.end());
  run.inputs = inputs;
  run.outputs = outputs;
  const auto make_readable = [&](std::vector<Tensor>& tensors, int first) {
    for (Tensor& tensor : tensors) {
      const BufferId buffer = plan_.locations[first++].buffer;
      const Memory memory = buffer == kNoBuffer ? step.memory : plan_.buffers[buffer].memory;
      if (memory == Memory::kDevice && observer.reads_elements()) tensor = gpu_.moved(tensor, Memory::kHost);
    }
  };
  make_readable(inputs, step.first_tensor);
  observer.before(run);
  submit(call);
  gpu_.settle();
  make_readable(outputs, step.first_tensor + step.input_count);
  observer.after(run);
}

void GpuSubmitter::submit_all() {
  for (Call& call : calls_) {
    workspace_.interrupt.check();
    if (workspace_.observer != nullptr && call.step().does_work()) {
      submit_observed(call, *workspace_.observer);
    } else {
      submit(call);
    }
  }
}

void GpuSubmitter::replay(Recording& recording) {
  const auto run_host_steps = [&](std::span<Call> calls) {
    for (Call& call : calls) {
      if (call.step().memory == Memory::kDevice) continue;
      workspace_.interrupt.check();
      if (call.step().kind == Step::Kind::kWait) gpu_.settle();
      if (call.step().kind == Step::Kind::kLaunch) workspace_.stream(0).launch(call);
    }
  };
  run_host_steps(calls_.first(fed_at_));
  workspace_.interrupt.check();
  recording.replay(gpu_.stream(1));
  ++gpu_.replays;
  run_host_steps(calls_.subspan(fed_at_));
}

// It also marks the streams as busy, so that settling reports the failures of kernels recorded from them.
void GpuSubmitter::note_addresses() {
  addresses_.clear();
  for (const int i : witnesses_)
    addresses_.push_back(reinterpret_cast<intptr_t>(plan_.tensors[i].bytes()) - plan_.locations[i].offset);
  for (int index = 1; index < plan_.stream_count; ++index)
    addresses_.push_back(gpu_.stream(index).scratch_generation());
}

void GpuSubmitter::revise(int step) {
  if (plan_.steps[step].memory == Memory::kHost) return;
  for (Recorded& recorded : recorded_) {
    const auto place = std::ranges::lower_bound(recorded.revised, step);
    if (place == recorded.revised.end() || *place != step) recorded.revised.insert(place, step);
  }
}

GpuSubmitter::Recorded* GpuSubmitter::find_recorded() {
  note_addresses();
  const auto found = std::ranges::find(recorded_, addresses_, &Recorded::addresses);
  if (found == recorded_.end()) return nullptr;
  std::rotate(recorded_.begin(), found, found + 1);
  return &recorded_.front();
}

// Each failure doubles the wait for the next try, so that a plan which can never be replayed loses little.
void GpuSubmitter::note_failure(const Error& error) {
  runs_to_skip_ = (int64_t{1} << std::min(failures_++, 40)) - 1;
  if (failures_ == kFailuresBeforeWarning)
    gpu_.warnings.push_back(
        str("runs launch their kernels one by one, and replay no CUDA Graph: ", error.what()));
}

// After a failure the same work is submitted directly, and meets any true fault there.
Recording* GpuSubmitter::recording_for_addresses() {
  Recorded* recorded = find_recorded();
  if (recorded == nullptr || (!recorded->recording && runs_to_skip_-- > 0)) return nullptr;
  const auto submit_step = [&](int step) {
    if (plan_.steps[step].memory == Memory::kDevice) submit(calls_[step]);
  };
  try {
    if (recorded->recording) {
      if (!recorded->revised.empty()) recorded->recording->update(recorded->revised, submit_step);
      failures_ = 0;
    } else {
      std::vector<GpuStream*> streams;
      for (int index = 1; index < plan_.stream_count; ++index) streams.push_back(&gpu_.stream(index));
      recorded->recording = gpu_.gpu().record(streams, static_cast<int>(calls_.size()), submit_step);
      ++gpu_.recordings;
    }
  } catch (const Error& error) {
    recorded->recording.reset();
    note_failure(error);
  }
  recorded->revised.clear();
  return recorded->recording.get();
}

void GpuSubmitter::run() {
  try {
    Recording* recording =
        recordable_ && workspace_.observer == nullptr ? recording_for_addresses() : nullptr;
    if (recording != nullptr) {
      replay(*recording);
    } else {
      submit_all();
    }
    workspace_.stream(0).synchronize();
    if (recording != nullptr || !recordable_ || workspace_.observer != nullptr) return;
    // Every kernel now has its plans, handles and scratch memory, none of which can be made while recording.
    if (find_recorded() != nullptr) return;
    if (recorded_.size() == kMostRecordings) recorded_.pop_back();
    recorded_.insert(recorded_.begin(), {addresses_});
  } catch (...) {
    gpu_.settle();  // If a kernel failed, that is the cause of whatever went wrong on the host.
    throw;
  }
}

}  // namespace weft
