#pragma once

#include <vector>

#include "graph/graph.h"
#include "tests/support/values.h"

namespace weft::testing {

struct RandomGraphOptions {
  int64_t side = 4;  ///< Every input and output is a float32 square of this side.
  /// Of the nodes that ask for the GPU; the others ask for the CPU.
  double gpu_share = 0.7;
  /// Whether nodes whose shapes depend on their data may cut the graph into stages.
  bool stages = true;
};

/// Branches that part and meet, with views, weights, in-place kernels and nodes of several outputs.
Graph random_graph(Random& random, const RandomGraphOptions& options = {});

std::vector<Tensor> random_inputs(const Graph& graph, Random& random);

/// The results of one CPU stream, with no passes.
std::vector<Tensor> run_serially(Graph graph, const std::vector<Tensor>& inputs);

}  // namespace weft::testing
