// Passes for quantised models.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// Computes depthwise integer convolutions in float32, which holds their short sums exactly and has a far
/// quicker kernel for them.
void widen_depthwise_integers(Graph& graph, const PassOptions& options);

/// Packs the constant weights of matmulInteger and convInteger. A product also takes over what exporters
/// write after it: the cast to float, the scales and a bias.
void pack_integer_products(Graph& graph, const PassOptions& options);

}  // namespace weft
