#pragma once

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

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

/// What one pass did, in the graph and its subgraphs together.
struct PassRecord {
  std::string_view name;
  double seconds = 0;
  int64_t nodes_before = 0;
  int64_t nodes_after = 0;
  /// How many more nodes of each op there are after it. None is 0.
  std::map<std::string_view, int64_t> changes;
};

struct PassOptions {
  /// Threads for folding and packing. Never null.
  Workers* workers;
  Limits limits;
  FoldingBudget& budget;
  /// Without it, each pointwise op stays a node of its own, with the same results.
  bool fuse_pointwise = true;
  /// If not null, it is given a record of each pass.
  std::vector<PassRecord>* log = nullptr;
};

/// A pass rewrites one graph, keeping its meaning; the pipeline applies it to subgraphs too.
struct Pass {
  std::string_view name;
  void (*run)(Graph& graph, const PassOptions& options);
};

}  // namespace weft
