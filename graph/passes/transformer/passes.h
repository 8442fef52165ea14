// The passes that transformers gain most from, in the order in which they should run.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// Reads each symbolic size once, from the earliest value that has it. Exporters ask for the shape of
/// nearly every intermediate, which would keep it from being fused away.
void share_shapes(Graph& graph, const PassOptions& options);

/// On the CPU: a float32 GEMM with constant weights, of any format, becomes a `linear` with packed
/// weights, which takes in the constant factors and terms that follow. Projections of one value, such as Q, K
/// and V, become one GEMM.
void pack_linear(Graph& graph, const PassOptions& options);

/// On a GPU: a float32 GEMM with compressed weights becomes a `narrowMatmul`, so that they are not
/// widened.
void keep_gpu_weights_narrow(Graph& graph, const PassOptions& options);

}  // namespace weft
