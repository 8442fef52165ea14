#include "runtime/plan/plan.h"

#include <algorithm>

#include "runtime/plan/arena.h"
#include "runtime/plan/forks.h"
#include "runtime/plan/joins.h"
#include "runtime/plan/streams.h"
#include "runtime/plan/verify.h"

namespace weft {

Plan finish_plan(Plan draft, int cpu_threads) {
  Plan plan = std::move(draft);
  write_parts_in_place(plan);
  if (plan.uses_gpu) {
    assign_gpu_streams(plan);
  } else if (cpu_threads > 1) {
    fork_branches(plan, cpu_threads);
  }
  if (plan.stream_count == 1) {
    lay_out_arena(plan);
  } else {
    const Ordering ordering(plan);
    lay_out_arenas(plan, ordering);
    insert_events(plan, ordering);
  }
  if (verifies_every_plan()) verify_plan(plan);
  return plan;
}

std::string describe_call(const Node& node, std::span<const Tensor> inputs) {
  constexpr size_t kMostShown = 6;
  std::string text = describe(node);
  text.pop_back();
  for (size_t i = 0; i < std::min(inputs.size(), kMostShown); ++i)
    text += str(i == 0 ? " of " : ", ", inputs[i]);
  return text + (inputs.size() > kMostShown ? ", ...)" : ")");
}

}  // namespace weft
