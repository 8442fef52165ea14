#include "runtime/plan/streams.h"

#include <queue>

#include "runtime/plan/ordering.h"

namespace weft {
namespace {

// One thread submits all steps and runs those of the host, so their order decides what overlaps.
struct Urgency {
  enum class Kind : uint8_t { kOnGpu, kFeedsGpu, kHostAlone, kWaitsForGpu };

  Kind kind = Kind::kHostAlone;
  int slack = 0;  // Of a step that feeds the GPU: minus the longest chain of steps there that it holds up.

  auto operator<=>(const Urgency&) const = default;
};

std::vector<Urgency> urgencies(const Plan& plan) {
  std::vector<Urgency> urgency(plan.steps.size());
  std::vector<int> held_up(plan.steps.size());
  for (size_t i = plan.steps.size(); i-- > 0;) {
    const bool on_gpu = plan.steps[i].memory == Memory::kDevice;
    bool reads_gpu = false;
    for_each_producer(plan, plan.steps[i], [&](int producer) {
      held_up[producer] = std::max(held_up[producer], held_up[i] + (on_gpu ? 1 : 0));
      reads_gpu = reads_gpu || plan.steps[producer].memory == Memory::kDevice;
    });
    if (on_gpu) {
      urgency[i] = {Urgency::Kind::kOnGpu};
    } else if (reads_gpu) {
      urgency[i] = {Urgency::Kind::kWaitsForGpu};
    } else if (held_up[i] > 0) {
      urgency[i] = {Urgency::Kind::kFeedsGpu, -held_up[i]};
    }
  }
  return urgency;
}

// Of the steps whose producers are submitted, always the most urgent; of those, the earliest in the graph.
std::vector<int> submission_order(const Plan& plan) {
  const int count = static_cast<int>(plan.steps.size());
  const std::vector<Urgency> urgency = urgencies(plan);
  std::vector<std::vector<int>> consumers(count);
  std::vector<int> missing(count);
  using Entry = std::pair<Urgency, int>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
  for (int i = 0; i < count; ++i) {
    for_each_producer(plan, plan.steps[i], [&](int producer) {
      consumers[producer].push_back(i);
      ++missing[i];
    });
    if (missing[i] == 0) ready.emplace(urgency[i], i);
  }
  std::vector<int> order;
  order.reserve(count);
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const int consumer : consumers[order.back()]) {
      if (--missing[consumer] == 0) ready.emplace(urgency[consumer], consumer);
    }
  }
  return order;
}

void reorder(Plan& plan, const std::vector<int>& order) {
  std::vector<Step> steps;
  steps.reserve(order.size());
  for (const int old_index : order) {
    const int index = static_cast<int>(steps.size());
    const Step& step = steps.emplace_back(plan.steps[old_index]);
    for (int i = 0; i < step.input_count + step.output_count; ++i) {
      const BufferId id = plan.locations[step.first_tensor + i].buffer;
      if (id == kNoBuffer) continue;
      plan.buffers[id].last_step = index;
      if (i >= step.input_count) plan.buffers[id].first_step = index;
    }
  }
  plan.steps = std::move(steps);
}

class StreamChooser {
 public:
  explicit StreamChooser(Plan& plan) : plan_(plan) { tails_.fill(kUnused); }

  void choose(Step& step) {
    const int index = static_cast<int>(done_.size());
    Clock before;
    int extended = kUnused;
    for_each_producer(plan_, step, [&](int producer) {
      before.add(done_[producer]);
      const int stream = plan_.steps[producer].stream;
      if (stream != 0 && tails_[stream] == producer && (extended == kUnused || stream < extended))
        extended = stream;
    });
    if (step.memory == Memory::kDevice) step.stream = extended != kUnused ? extended : free_stream(before);
    if (tails_[step.stream] != kUnused) before.add(done_[tails_[step.stream]]);
    before.add(step.stream, index);
    done_.push_back(before);
    tails_[step.stream] = index;
    plan_.stream_count = std::max(plan_.stream_count, step.stream + 1);
  }

 private:
  static constexpr int kUnused = -1;

  // One whose work the step has to wait for anyway, or a new one, or else the one that was used longest ago.
  int free_stream(const Clock& before) const {
    for (int stream = 1; stream < kMostStreams; ++stream) {
      if (tails_[stream] == kUnused || before.covers(stream, tails_[stream])) return stream;
    }
    return static_cast<int>(std::min_element(tails_.begin() + 1, tails_.end()) - tails_.begin());
  }

  Plan& plan_;
  std::array<int, kMostStreams> tails_{};  // The latest step of each stream.
  std::vector<Clock> done_;
};

}  // namespace

void assign_gpu_streams(Plan& plan) {
  reorder(plan, submission_order(plan));
  StreamChooser chooser(plan);
  for (Step& step : plan.steps) chooser.choose(step);
}

}  // namespace weft
