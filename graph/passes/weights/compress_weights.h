#pragma once

#include "graph/graph.h"

namespace weft {

/// Stores the float32 weights of GEMMs, convolutions, recurrent layers and `gather` as float16, int8 or
/// int4, with public ops that widen them again. Integers are symmetric: int8 has a scale for each output, and
/// int4 one for each block of 32. Convolutions, recurrent layers and short rows get int8 in place of int4.
/// Small tensors stay, as do those that the format cannot hold.
void compress_weights(Graph& graph, DType dtype, Workers& workers);

}  // namespace weft
