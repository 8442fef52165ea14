// Gives each arena buffer an offset. First, in_place() kernels get to write over an input that nothing reads
// afterwards, which is still in cache.
#pragma once

#include "runtime/plan/ordering.h"

namespace weft {

/// Every device buffer starts at a multiple of this, which is what cuBLAS and cuDNN work best with.
constexpr int64_t kDeviceAlignment = 256;

/// For a plan of one stream: buffers overlap only if their lifetimes do not.
void lay_out_arena(Plan& plan);

/// For a plan of several: buffers overlap only if every use of one happens before the other is written. Reuse
/// relies on the order that data already imposes, and so costs no event.
void lay_out_arenas(Plan& plan, const Ordering& ordering);

}  // namespace weft
