#include <algorithm>
#include <cstdlib>

#include "graph/passes/generic/passes.h"
#include "tests/graph/random/random_graph.h"
#include "tests/support/graphs.h"
#include "tests/support/random_pointwise.h"

namespace weft::testing {
namespace {

/// Folding rounds halves at every node, and may find constants that -O0 takes to be computed in each run.
Graph with_constants_folded(Graph graph) {
  const Limits limits;
  FoldingBudget budget(limits);
  Workers caller;
  for (int round = 0; round < 2; ++round) fold_constants(graph, {&caller, limits, budget});
  return graph;
}

void expect_fusion_changes_nothing(const std::vector<DType>& types) {
  const uint64_t seeds =
      std::getenv("WEFT_SLOW_TESTS") != nullptr ? 10'000 : 400;  // NOLINT(concurrency-mt-unsafe)
  const bool has_halves = std::ranges::count(types, DType::kFloat16) > 0;
  uint64_t fused = 0;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    Random random(seed);
    const auto [graph, inputs] = random_pointwise_graph(random, types);
    const std::vector<Tensor> plain =
        run_graph(has_halves ? with_constants_folded(graph) : graph, inputs, false);
    const std::vector<Tensor> alone = run_graph(graph, inputs);
    const std::vector<Tensor> shared = run_graph(graph, inputs, true, 3);
    for (size_t i = 0; i < plain.size(); ++i) {
      // Which of two NaNs a sum hands on depends on the order of its operands.
      ASSERT_TRUE(close(alone[i], plain[i], 0)) << "output " << i << " of seed " << seed << listing(graph);
      ASSERT_TRUE(identical(shared[i], alone[i])) << "output " << i << " of seed " << seed << listing(graph);
    }
    fused += count_ops(optimized(graph), "pointwise") > 0 ? 1 : 0;
  }
  EXPECT_GT(fused, seeds * 3 / 4);
}

TEST(RandomPointwiseGraphs, OfFloatsGiveTheSameValuesFused) {
  expect_fusion_changes_nothing({DType::kFloat32});
}

TEST(RandomPointwiseGraphs, OfMixedTypesDoToo) {
  using enum DType;
  expect_fusion_changes_nothing({kFloat32, kFloat32, kBool, kFloat16, kFloat64, kInt32, kUInt8, kInt64});
}

}  // namespace
}  // namespace weft::testing
