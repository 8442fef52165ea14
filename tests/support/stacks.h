#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace weft::testing {

/// What docs/reliability.md says is enough for a load or a run.
constexpr int64_t kSmallStackBytes = 128 << 10;

/// Runs `work` on a new thread whose stack has this size, and throws what it threw. An overflow is a crash.
/// Under a sanitizer, whose frames are larger, the stack is too.
void on_stack_of(int64_t bytes, FunctionRef<void()> work);

}  // namespace weft::testing
