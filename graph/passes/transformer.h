// The passes that transformers gain most from, in the order in which they should run.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// Reads each symbolic size once, from the earliest value that has it. Exporters ask for the shape of
/// nearly every intermediate, which would keep it from being fused away.
void share_shapes(Graph& graph, const PassOptions& options);

// These three rebuild public ops from the arithmetic that exporters spell them in, on any device.
void fuse_gelu(Graph& graph, const PassOptions& options);
void fuse_norms(Graph& graph, const PassOptions& options);
void fuse_attention(Graph& graph, const PassOptions& options);

/// On any device: an attention whose heads are joined next writes them already interleaved.
void interleave_heads(Graph& graph, const PassOptions& options);

/// On the CPU: a float32 product with constant weights becomes a `linear` with packed weights, which takes in
/// the bias, residual and activation that follow. Projections of one value, such as Q, K and V, become one
/// product.
void pack_linear(Graph& graph, const PassOptions& options);

}  // namespace weft
