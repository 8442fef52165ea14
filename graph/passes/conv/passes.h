// The passes that convolutional networks gain most from, in the order in which they should run. What they add
// on weights is left to constant folding.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// On any device: a convolution takes in the zero padding before it, and the batchNorm or other per-channel
/// arithmetic after it.
void fold_into_conv(Graph& graph, const PassOptions& options);

/// On the CPU: a convolution whose filters are a windowed Fourier basis becomes an `stft`, if that is
/// quicker.
void transform_fourier_filters(Graph& graph, const PassOptions& options);

/// On the CPU: float32 convolutions and pools work channels-last, between two transposes. The
/// second is moved on past whatever can work in either layout, until it meets the next one's first, and both
/// vanish.
void use_channels_last(Graph& graph, const PassOptions& options);

/// On the CPU: a 1×1 convolution takes in the factor for each image and channel that ends
/// squeeze-and-excitation.
void fuse_gates(Graph& graph, const PassOptions& options);

/// On the CPU: a depthwise convolution takes in the 1×1 convolutions around it, with their epilogues.
void fuse_depthwise_blocks(Graph& graph, const PassOptions& options);

/// On the GPU: cuDNN adds no bias, so that becomes a pointwise op where it can fuse with the next.
void split_gpu_biases(Graph& graph, const PassOptions& options);

}  // namespace weft
