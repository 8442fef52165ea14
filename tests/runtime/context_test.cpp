#include "runtime/context.h"

#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

TEST(Context, RunsViewsWithComputedShapes) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input({.name = "x", .dim_names = {"n", ""}}, {DType::kFloat32, {Dim::unknown(), 3}});
  const ValueId t = b.add("transpose", {x});
  b.output("y", b.add("reshape", {t}, {{"shape", Fed{b.add("shapeOf", {x})}}}));
  b.output("x", x);
  for (const bool optimize : {false, true}) {
    const auto outputs = run_graph(graph, {iota({2, 3})}, optimize);
    EXPECT_TRUE(identical(outputs[0], f32({2, 3}, {0, 3, 1, 4, 2, 5})));
    EXPECT_TRUE(identical(outputs[1], iota({2, 3})));
  }
}

}  // namespace
}  // namespace weft::testing
