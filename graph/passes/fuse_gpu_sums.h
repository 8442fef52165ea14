#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// On the GPU, where small layers cost what their launches do: a bias, a residual and an activation become
/// one `activatedSum`.
void fuse_gpu_sums(Graph& graph, const PassOptions& options);

}  // namespace weft
