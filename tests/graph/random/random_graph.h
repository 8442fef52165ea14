// Small random graphs, made of the patterns that the passes look for and of near misses.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace weft::testing {

enum class Awkward : uint8_t {
  kNothing,
  kSizes,      ///< Axes of 0 and 1, at which making or running the graph may fail.
  kConstants,  ///< Huge and tiny ones.
};

struct RandomGraph {
  Graph graph;
  std::vector<Tensor> inputs;
};

/// The same graph for the same seed and compiler. All its ops are continuous and well conditioned, so
/// that rounding cannot make two right answers differ by much.
RandomGraph random_graph(uint64_t seed, Awkward awkward = Awkward::kNothing);

/// A line for each node.
std::string listing(const Graph& graph);

}  // namespace weft::testing
