#pragma once

#include <vector>

#include "graph/graph.h"
#include "tests/support/values.h"

namespace weft::testing {

struct PointwiseSample {
  Graph graph;
  std::vector<Tensor> inputs;
};

/// A graph of pointwise ops that the registry offers, on values of `types`, with several outputs, values that
/// are used twice, and inputs that broadcast, have awkward strides, and hold NaNs and infinities. Sizes are
/// symbols or numbers. No op in it can fail.
PointwiseSample random_pointwise_graph(Random& random, const std::vector<DType>& types);

}  // namespace weft::testing
