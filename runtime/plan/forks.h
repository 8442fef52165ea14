#pragma once

#include "runtime/plan/plan.h"

namespace weft {

/// For a CPU plan. Gives independent branches a thread each, where that should beat running them in turn with
/// every kernel sharing all the threads: when the kernels are too small to share, or the branches are even.
void fork_branches(Plan& plan, int threads);

}  // namespace weft
