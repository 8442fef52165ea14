// One plan for a size that keeps changing, such as the length of a KV cache. The few buffers that depend on
// it get spare capacity. Each run then refits the steps that touch them; all others keep their memory and
// kernels.
#pragma once

#include "runtime/plan/draft.h"

namespace weft {

/// If a draft is much like the plan before it, returns a copy in which the buffers that differ are elastic.
std::optional<Plan> with_elastic_buffers(const Plan& draft, const Plan& previous);

/// Where each step of a draft is in the plan that was finished from it.
std::vector<int> steps_in_draft_order(const Plan& plan);

/// Carries a revision of a draft over to the plan that was finished from it. `visit` gets each step of
/// that plan whose kernel must start afresh. Returns false, and leaves the plan unusable, if its memory does
/// not fit.
bool refit_plan(Plan& plan, std::span<const int> steps, const Plan& draft, const Revision& revision,
                FunctionRef<void(int step)> visit);

}  // namespace weft
