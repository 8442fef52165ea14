#include <cstdlib>

#include "tests/graph/random/random_graph.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

::testing::AssertionResult keeps_meaning(const RandomGraph& sample) {
  try {
    return passes_keep_meaning(sample.graph, sample.inputs, 1e-4);
  } catch (const std::exception& error) {
    return ::testing::AssertionFailure() << error.what();
  }
}

TEST(RandomGraphs, GiveTheSameResultsWithAndWithoutThePasses) {
  const bool slow =
      std::getenv("WEFT_SLOW_TESTS") != nullptr;  // NOLINT(concurrency-mt-unsafe): never written
  int failures = 0;
  for (uint64_t seed = 0; seed < (slow ? 20'000 : 1500) && failures < 5; ++seed) {
    const RandomGraph sample = random_graph(seed);
    const ::testing::AssertionResult result = keeps_meaning(sample);
    EXPECT_TRUE(result) << "seed " << seed << listing(sample.graph);
    failures += result ? 0 : 1;
  }
}

TEST(RandomGraphs, ReachTheFusions) {
  for (const std::string_view op : {"attention", "layerNorm", "rmsNorm", "gelu", "linear"}) {
    uint64_t seed = 0;
    for (; seed < 500; ++seed) {
      const Graph graph = random_graph(seed).graph;
      if (count_ops(optimized(graph), op) > count_ops(graph, op)) break;
    }
    EXPECT_LT(seed, 500U) << op;
  }
}

}  // namespace
}  // namespace weft::testing
