#pragma once

#include <algorithm>

#include "graph/graph.h"
#include "graph/limits.h"

namespace weft {

/// What computing on constants may still take. One serves a whole load: every pass, in every subgraph.
struct FoldingBudget {
  /// No deadline covers a load, so the limit on bytes bounds the arithmetic too: a few seconds' worth by
  /// default.
  explicit FoldingBudget(const Limits& limits)
      : bytes(limits.folded_bytes), flops(1024 * static_cast<double>(std::max<int64_t>(bytes, 1 << 20))) {}

  int64_t bytes;
  double flops;
};

struct PassOptions {
  /// Threads for folding and packing. Never null.
  Workers* workers;
  Limits limits;
  FoldingBudget& budget;
};

/// A pass rewrites one graph, keeping its meaning; the pipeline applies it to subgraphs too.
using Pass = void (*)(Graph& graph, const PassOptions& options);

}  // namespace weft
