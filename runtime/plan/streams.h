#pragma once

#include "runtime/plan/plan.h"

namespace weft {

/// For a plan that uses the GPU. Orders the steps so that the GPU is fed before the host does work of its own
/// or waits, and puts independent branches on different streams.
void assign_gpu_streams(Plan& plan);

}  // namespace weft
