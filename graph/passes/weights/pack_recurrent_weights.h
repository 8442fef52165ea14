#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// Packs the constant weights of float32 lstm, gru and rnn nodes once, for this CPU.
void pack_recurrent_weights(Graph& graph, const PassOptions& options);

}  // namespace weft
