#pragma once

#include "runtime/plan/plan.h"

namespace weft {

/// Lets in_place() kernels write over an input that nothing reads afterwards, which is still in cache.
void share_buffers_in_place(Plan& plan);

/// Gives each arena buffer an offset, so that buffers overlap only if their lifetimes do not.
void lay_out_arena(Plan& plan);

}  // namespace weft
