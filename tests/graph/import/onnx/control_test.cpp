#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

const Tensor kTrue = Tensor::scalar(true);
const Tensor kFalse = Tensor::scalar(false);

Tensor count(int64_t value) { return Tensor::scalar(value); }

OnnxGraph branch(std::string_view op, const OnnxGraph::Names& inputs) {
  return OnnxGraph().node(op, inputs, {"result"}).output("result");
}

std::vector<OnnxAttribute> branches(const OnnxGraph& first, const OnnxGraph& second) {
  return {{"then_branch", first}, {"else_branch", second}};
}

TEST(OnnxIf, BranchesSeeDifferentOuterValuesAndOwnTheirConstants) {
  const Tensor x = f32({2}, {1, 2});
  OnnxGraph graph = OnnxGraph().input("c", kTrue).input("x", x).initializer("w", f32({2}, {10, 20}));
  graph.node("If", {"c"}, {"y"}, branches(branch("Add", {"x", "w"}), branch("Mul", {"late", "x"})));
  const Graph read = graph.node("Neg", {"x"}, {"late"}).output("y").read();
  EXPECT_EQ(read.nodes.back().inputs.size(), 3U);
  EXPECT_TRUE(identical(run_graph(read, {kTrue, x})[0], f32({2}, {11, 22})));
  EXPECT_TRUE(identical(run_graph(read, {kFalse, x})[0], f32({2}, {-1, -4})));
}

TEST(OnnxIf, OnAKnownShapeReadsOnlyTheBranchTaken) {
  OnnxGraph graph =
      OnnxGraph().input("x", iota({3})).initializer("one", count(1)).initializer("axes", i64({1}, {0}));
  graph.node("Size", {"x"}, {"size"}).node("Greater", {"size", "one"}, {"many"});
  graph.node("If", {"many"}, {"y"}, branches(branch("Identity", {"x"}), branch("Squeeze", {"x", "axes"})));
  const Graph read = graph.output("y").read();
  EXPECT_EQ(count_ops(read, "if"), 0);
  EXPECT_TRUE(identical(run_graph(read, {iota({3})})[0], iota({3})));
}

TEST(OnnxIf, LayersAfterAConditionalSqueezeNeedNoRank) {
  OnnxGraph graph =
      OnnxGraph().input("c", kTrue).input("x", iota({1, 1, 2, 1})).initializer("axes", i64({1}, {3}));
  graph.initializer("w", f32({1, 1, 1}, {2})).initializer("one", f32({1}, {1}));
  graph.node("If", {"c"}, {"t"}, branches(branch("Squeeze", {"x", "axes"}), branch("Identity", {"x"})));
  graph.node("Conv", {"t", "w"}, {"doubled"}).node("GlobalMaxPool", {"t"}, {"most"});
  graph.node("InstanceNormalization", {"t", "one", "one"}, {"normal"}, {{"epsilon", 0.0}});
  const Graph read = graph.output("doubled").output("most").output("normal").read();
  EXPECT_EQ(count_ops(optimized(read), "conv"), 0) << "it should be packed";
  const auto results = run_graph(read, {kTrue, iota({1, 1, 2, 1})});
  EXPECT_TRUE(close(results[0], f32({1, 1, 2}, {0, 2})));
  EXPECT_TRUE(close(results[1], f32({1, 1, 1}, {1})));
  EXPECT_TRUE(close(results[2], f32({1, 1, 2}, {0, 2})));
  EXPECT_ERROR(run_graph(read, {kFalse, iota({1, 1, 2, 1})}), "doubled", "[1, 1, 2, 1]");
}

// The first iteration's shapes would settle the If, and fix the size that is stacked.
TEST(OnnxLoop, ABodyIsNotSpecialisedToTheFirstShapeOfWhatItCarries) {
  OnnxGraph body = OnnxGraph().parameters({"i", "go", "v"}).node("Size", {"v"}, {"size"});
  body.node("Equal", {"size", "one"}, {"first"})
      .node("If", {"first"}, {"more"}, branches(branch("Neg", {"x"}), branch("Identity", {"x"})));
  body.node("Concat", {"v", "more"}, {"longer"}, {{"axis", 0}}).output("go").output("longer").output("size");
  const Tensor x = f32({1}, {7});
  OnnxGraph graph = OnnxGraph().input("n", count(0)).input("x", x).initializer("one", count(1));
  graph.node("Loop", {"n", "", "x"}, {"y", "sizes"}, {{"body", body}}).output("y").output("sizes");
  for (const bool optimize : {false, true}) {
    const auto results = run_graph(graph.read(), {count(3), x}, optimize);
    EXPECT_TRUE(identical(results[0], f32({4}, {7, -7, 7, 7})));
    EXPECT_TRUE(identical(results[1], i64({3}, {1, 2, 3})));
  }
}

TEST(OnnxLoop, HeedsTheBodysCondition) {
  const OnnxGraph body =
      OnnxGraph().parameters({"i", "go"}).node("Less", {"i", "two"}, {"on"}).output("on").output("i");
  const auto iterations = [&](std::string_view trips, std::string_view condition) {
    OnnxGraph graph = OnnxGraph().initializer("two", count(2)).initializer("five", count(5));
    graph.initializer("true", kTrue).initializer("false", kFalse);
    return run_graph(graph.node("Loop", {trips, condition}, {"y"}, {{"body", body}}).output("y").read(),
                     {})[0]
        .size();
  };
  EXPECT_EQ(iterations("five", "true"), 3);
  EXPECT_EQ(iterations("two", "true"), 2);
  EXPECT_EQ(iterations("five", "false"), 0);
  EXPECT_EQ(iterations("", "true"), 3);
  EXPECT_EQ(iterations("five", ""), 3);
}

TEST(OnnxLoop, NestsAndSwapsItsCarriedValues) {
  const OnnxGraph fibonacci = OnnxGraph()
                                  .parameters({"j", "on", "a", "b"})
                                  .node("Add", {"a", "b"}, {"c"})
                                  .output("on")
                                  .output("b")
                                  .output("c");
  OnnxGraph outer = OnnxGraph().parameters({"i", "go"});
  outer.node("Loop", {"i", "", "zero", "x"}, {"f", ""}, {{"body", fibonacci}}).output("go").output("f");
  OnnxGraph graph = OnnxGraph().input("x", count(1)).initializer("zero", count(0)).initializer("n", count(8));
  graph.node("Loop", {"n", ""}, {"y"}, {{"body", outer}}).output("y");
  EXPECT_TRUE(identical(run_graph(graph.read(), {count(1)})[0], i64({8}, {0, 1, 1, 2, 3, 5, 8, 13})));
}

TEST(OnnxScan, FollowsAxesAndDirections) {
  const OnnxGraph body = OnnxGraph()
                             .parameters({"sum", "item"})
                             .node("Add", {"sum", "item"}, {"next"})
                             .output("next")
                             .output("next");
  const auto scan = [&](const Tensor& x) {
    OnnxGraph graph = OnnxGraph().input("x", x).initializer("zeros", f32({2}, {0, 0}));
    graph.node("Scan", {"zeros", "x"}, {"total", "sums"},
               {{"body", body},
                {"num_scan_inputs", 1},
                {"scan_input_axes", Ints{-1}},
                {"scan_input_directions", Ints{1}},
                {"scan_output_axes", Ints{1}},
                {"scan_output_directions", Ints{1}}});
    return run_graph(graph.output("sums").read(), {x})[0];
  };
  EXPECT_TRUE(identical(scan(iota({2, 3})), f32({2, 3}, {3, 3, 2, 12, 9, 5})));
  EXPECT_TRUE(identical(scan(iota({2, 0})), iota({2, 0})));
}

TEST(OnnxSequence, OfKnownItemsIsBypassed) {
  OnnxGraph graph =
      OnnxGraph().input("x", iota({5})).initializer("two", count(2)).initializer("last", count(-1));
  graph.node("SplitToSequence", {"x", "two"}, {"parts"}).node("SequenceAt", {"parts", "last"}, {"y"});
  const Graph read = graph.output("y").read();
  EXPECT_EQ(count_ops(read, "sequenceOf") + count_ops(read, "sequenceSplit"), 0);
  EXPECT_TRUE(identical(run_graph(read, {iota({5})})[0], f32({1}, {4})));
}

TEST(OnnxSequence, MapsToAnotherDtype) {
  const Tensor items = Tensor::sequence(DType::kFloat32, {iota({2, 3}), iota({4})});
  OnnxGraph graph = OnnxGraph().input("items", items);
  graph.node("SequenceMap", {"items"}, {"shapes"},
             {{"body", branch("Shape", {"item"}).parameters({"item"})}});
  graph.node("ConcatFromSequence", {"shapes"}, {"y"}, {{"axis", 0}}).output("y");
  EXPECT_TRUE(identical(run_graph(graph.read(), {items})[0], i64({3}, {2, 3, 4})));
}

}  // namespace
}  // namespace weft::testing
