#include <cstdlib>

#include "tests/graph/random/random_graph.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

::testing::AssertionResult keeps_meaning(const RandomGraph& sample) {
  try {
    return passes_keep_meaning(sample.graph, sample.inputs, 1e-4, /*terms=*/1);
  } catch (const std::exception& error) {
    return ::testing::AssertionFailure() << error.what();
  }
}

/// Null if even the plain graph fails at its sizes.
std::optional<RandomGraph> runnable_graph(uint64_t seed, Awkward awkward) try {
  RandomGraph sample = random_graph(seed, awkward);
  if (awkward == Awkward::kSizes) run_graph(sample.graph, sample.inputs, false);
  return sample;
} catch (const Error& error) {
  if (awkward != Awkward::kSizes || error.code() != ErrorCode::kInvalidArgument) throw;
  return std::nullopt;
}

void expect_passes_keep_meaning(Awkward awkward) {
  const bool slow =
      std::getenv("WEFT_SLOW_TESTS") != nullptr;  // NOLINT(concurrency-mt-unsafe): never written
  const uint64_t seeds = slow ? 20'000 : 1500;
  int failures = 0;
  uint64_t compared = 0;
  for (uint64_t seed = 0; seed < seeds && failures < 5; ++seed) {
    const std::optional<RandomGraph> sample = runnable_graph(seed, awkward);
    if (!sample) continue;
    const ::testing::AssertionResult result = keeps_meaning(*sample);
    EXPECT_TRUE(result) << "seed " << seed << listing(sample->graph);
    failures += result ? 0 : 1;
    ++compared;
  }
  EXPECT_GT(compared, seeds / 5);
}

TEST(RandomGraphs, GiveTheSameResultsWithAndWithoutThePasses) {
  expect_passes_keep_meaning(Awkward::kNothing);
}
TEST(RandomGraphs, DoSoWithAxesOfNoElementsOrOne) { expect_passes_keep_meaning(Awkward::kSizes); }
TEST(RandomGraphs, DoSoWithHugeAndTinyConstants) { expect_passes_keep_meaning(Awkward::kConstants); }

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
