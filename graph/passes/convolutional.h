// The passes that convolutional networks gain most from, in the order in which they should run. What they add
// on weights is left to constant folding.
#pragma once

#include "graph/passes/pass.h"
#include "graph/rewriter.h"

namespace weft {

/// On any device: x · sigmoid(x) becomes `silu`, and x · hardSigmoid(x) `hardSwish`.
void fuse_swish(Graph& graph, const PassOptions& options);

/// On any device: a convolution takes in the zero padding before it, and the batchNorm or other per-channel
/// arithmetic after it.
void fold_into_conv(Graph& graph, const PassOptions& options);

/// On the CPU: float32 convolutions and pools become their channels-last forms between two transposes. The
/// second is moved on past whatever can work in either layout, until it meets the next one's first, and both
/// vanish.
void use_channels_last(Graph& graph, const PassOptions& options);

/// On the CPU: channels-last ops take in the residual and activation after them, and a depthwise convolution
/// the 1×1 convolutions around it.
void fuse_convolutions(Graph& graph, const PassOptions& options);

}  // namespace weft
