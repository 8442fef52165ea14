// Turns a graph for whole signals into one that takes a chunk in each run. See docs/streaming.md.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace weft {

struct StreamOptions {
  static constexpr int64_t kLongestChunk = 1 << 24;

  struct Input {
    std::string name;
    int64_t axis;  ///< Of time.
  };

  std::vector<Input> inputs;
  int64_t chunk = 0;
  /// Whole inputs, in the graph's order, whose shapes settle the sizes that it leaves free. Any may be
  /// absent.
  std::vector<Tensor> examples;
};

/// The result has the same inputs and outputs, its state inside, and the metadata of
/// graph/streaming/timing.h.
Graph make_streaming(const Graph& whole, const StreamOptions& options);

}  // namespace weft
