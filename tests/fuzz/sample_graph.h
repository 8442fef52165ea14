#pragma once

#include <vector>

#include "graph/graph.h"
#include "tests/ops/registry/samples.h"

namespace weft::testing {

struct SampleGraph {
  Graph graph;
  std::vector<Tensor> inputs;
};

/// A graph of the sample's one node. Its first `fed` operands are inputs. The others are constants, which the
/// passes fold or pack.
SampleGraph graph_of(const Sample& sample, size_t fed);

}  // namespace weft::testing
