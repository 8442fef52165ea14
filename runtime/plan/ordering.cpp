#include "runtime/plan/ordering.h"

namespace weft {

Ordering::Ordering(const Plan& plan) {
  std::array<Clock, kMostStreams> streams;
  std::vector<int> producers;
  done.reserve(plan.steps.size());
  for (const Step& step : plan.steps) {
    const int index = static_cast<int>(done.size());
    producers.clear();
    for_each_producer(plan, step, [&](int producer) { producers.push_back(producer); });
    // The latest first, as waiting for it may cover the others.
    std::sort(producers.rbegin(), producers.rend());
    Clock& clock = streams[step.stream];
    for (const int producer : producers) {
      if (clock.covers(plan.steps[producer].stream, producer)) continue;
      waits.push_back({producer, index});
      clock.add(done[producer]);
    }
    clock.add(step.stream, index);
    done.push_back(clock);
  }
}

void insert_events(Plan& plan, const Ordering& ordering) {
  constexpr int kNoEvent = -1;
  std::vector<int> event_after(plan.steps.size(), kNoEvent);
  for (const Ordering::Wait wait : ordering.waits) {
    if (event_after[wait.producer] != kNoEvent) continue;
    event_after[wait.producer] = static_cast<int>(plan.signallers.size());
    plan.signallers.push_back(plan.steps[wait.producer].stream);
  }

  std::vector<Step> steps;
  std::vector<int> moved_to;
  auto wait = ordering.waits.begin();
  for (const Step& step : plan.steps) {
    const int index = static_cast<int>(moved_to.size());
    const auto add = [&](Step::Kind kind, int event) {
      steps.push_back(
          {.kind = kind, .memory = step.memory, .stream = step.stream, .event = event, .node = step.node});
    };
    for (; wait != ordering.waits.end() && wait->consumer == index; ++wait)
      add(Step::Kind::kWait, event_after[wait->producer]);
    moved_to.push_back(static_cast<int>(steps.size()));
    steps.push_back(step);
    if (event_after[index] != kNoEvent) add(Step::Kind::kSignal, event_after[index]);
  }
  plan.steps = std::move(steps);
  for (PlanBuffer& buffer : plan.buffers) {
    if (buffer.bytes == 0) continue;
    buffer.first_step = moved_to[buffer.first_step];
    buffer.last_step = moved_to[buffer.last_step];
  }
  for (Fork& fork : plan.forks) fork = {moved_to[fork.begin], moved_to[fork.end - 1] + 1, fork.streams};
}

}  // namespace weft
