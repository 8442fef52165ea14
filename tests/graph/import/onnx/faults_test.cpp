// Kinds of fault that other runtimes have had. Each graph runs with and without the passes.
#include <cmath>

#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

// `graph` reads "x" and makes "y".
::testing::AssertionResult gives(OnnxGraph graph, const Tensor& x, const Tensor& y, int64_t opset = 21) {
  const Graph read = graph.input("x", x).output("y").read(opset);
  for (const bool optimize : {false, true}) {
    auto result = close(run_graph(read, {x}, optimize)[0], y);
    if (!result) return result << (optimize ? " (optimised)" : " (plain)");
  }
  return ::testing::AssertionSuccess();
}

OnnxGraph unary(std::string_view op, const std::vector<OnnxAttribute>& attributes = {}) {
  return OnnxGraph().node(op, {"x"}, {"y"}, attributes);
}

OnnxGraph binary(std::string_view op, const Tensor& w, const std::vector<OnnxAttribute>& attributes = {}) {
  return OnnxGraph().initializer("w", w).node(op, {"x", "w"}, {"y"}, attributes);
}

Tensor filled(const Shape& shape, double value) { return f32(shape, Floats(element_count(shape), value)); }

TEST(OnnxFaults, ZerosThatPadAddsAreNotAPoolsOwnPadding) {
  const auto pooled = [](std::string_view op) {
    OnnxGraph graph =
        OnnxGraph().initializer("p", i64({6}, {0, 0, 1, 0, 0, 1})).node("Pad", {"x", "p"}, {"t"});
    return graph.node(op, {"t"}, {"y"}, {{"kernel_shape", Ints{2}}});
  };
  EXPECT_TRUE(gives(pooled("MaxPool"), filled({1, 1, 2}, -1), f32({1, 1, 3}, {0, -1, 0})));
  EXPECT_TRUE(gives(pooled("AveragePool"), filled({1, 1, 2}, -1), f32({1, 1, 3}, {-0.5, -1, -0.5})));
}

TEST(OnnxFaults, ALossyCastStaysInItsChain) {
  const auto through = [](DType first, DType second) {
    return OnnxGraph()
        .node("Cast", {"x"}, {"t"}, {{"to", first}})
        .node("Cast", {"t"}, {"y"}, {{"to", second}});
  };
  EXPECT_TRUE(gives(through(DType::kInt32, DType::kBool), f32({3}, {-0.2, 0.1, 1.2}), bools({3}, {0, 0, 1})));
  EXPECT_TRUE(gives(through(DType::kFloat16, DType::kFloat32), f32({1}, {2049}), f32({1}, {2048})));
  EXPECT_TRUE(gives(through(DType::kInt8, DType::kInt32), i32({1}, {200}), i32({1}, {-56})));
}

TEST(OnnxFaults, AZeroInAReshapeCopiesFromTheReshapeBeforeIt) {
  OnnxGraph graph = OnnxGraph().initializer("a", i64({2}, {6, 4})).initializer("b", i64({3}, {0, 2, -1}));
  graph.node("Reshape", {"x", "a"}, {"t"}).node("Reshape", {"t", "b"}, {"y"});
  EXPECT_TRUE(gives(graph, iota({2, 3, 4}), iota({6, 2, 2})));
}

TEST(OnnxFaults, ATransposeThatMovesNothingIsNotFoldedIntoAProduct) {
  OnnxGraph graph = OnnxGraph().initializer("w", f32({2, 2}, {1, 0, 0, 1}));
  graph.node("Transpose", {"x"}, {"t"}, {{"perm", Ints{0, 1}}}).node("Gemm", {"t", "w"}, {"y"});
  EXPECT_TRUE(gives(graph, iota({2, 2}), iota({2, 2})));
}

TEST(OnnxFaults, AValueThatCouldBeFusedAwayIsStillAnOutput) {
  const Tensor x = f32({1, 1, 1, 2}, {-1, 2});
  OnnxGraph graph = OnnxGraph().input("x", x).initializer("w", filled({1, 1, 1, 1}, 3));
  graph.node("Conv", {"x", "w"}, {"t"}).node("Relu", {"t"}, {"y"}).output("y").output("t");
  const std::vector<Tensor> results = run_graph(graph.read(), {x});
  EXPECT_TRUE(identical(results[0], f32({1, 1, 1, 2}, {0, 6})));
  EXPECT_TRUE(identical(results[1], f32({1, 1, 1, 2}, {-3, 6})));
}

TEST(OnnxFaults, OperandsMayBeEmpty) {
  EXPECT_TRUE(gives(binary("MatMul", filled({2}, 1)), iota({0, 2}), iota({0})));
  EXPECT_TRUE(gives(binary("MatMul", iota({0, 3})), iota({2, 0}), filled({2, 3}, 0)));
  EXPECT_TRUE(gives(binary("Concat", iota({2}), {{"axis", 0}}), iota({0}), iota({2})));
  EXPECT_TRUE(gives(unary("ReduceProd"), iota({0}), filled({1}, 1)));
  EXPECT_TRUE(gives(unary("Softmax"), iota({3, 0}), iota({3, 0})));
}

TEST(OnnxFaults, WindowsRoundAsTheSpecificationSays) {
  const OnnxGraph average = unary("AveragePool", {{"kernel_shape", Ints{3}},
                                                  {"strides", Ints{2}},
                                                  {"pads", Ints{1, 1}},
                                                  {"ceil_mode", 1},
                                                  {"count_include_pad", 1}});
  EXPECT_TRUE(gives(average, f32({1, 1, 4}, {1, 2, 3, 4}), f32({1, 1, 3}, {1, 3, 2})));
  EXPECT_TRUE(
      gives(binary("Conv", filled({1, 1, 3}, 1), {{"auto_pad", "SAME_UPPER"}, {"dilations", Ints{2}}}),
            f32({1, 1, 5}, {1, 2, 3, 4, 5}), f32({1, 1, 5}, {4, 6, 9, 6, 8})));
}

TEST(OnnxFaults, TiesGoTheStatedWay) {
  const auto halved = [](const char* mode) {
    return OnnxGraph()
        .initializer("s", i64({1}, {2}))
        .node("Resize", {"x", "", "", "s"}, {"y"}, {{"nearest_mode", mode}});
  };
  EXPECT_TRUE(gives(halved("round_prefer_floor"), iota({4}), f32({2}, {0, 2})));
  EXPECT_TRUE(gives(halved("round_prefer_ceil"), iota({4}), f32({2}, {1, 3})));
  EXPECT_TRUE(gives(unary("Round"), f32({3}, {0.5, 1.5, -2.5}), f32({3}, {0, 2, -2})));
  EXPECT_TRUE(gives(OnnxGraph().node("MaxPool", {"x"}, {"", "y"}, {{"kernel_shape", Ints{3}}}),
                    filled({1, 1, 3}, 5), i64({1, 1, 1}, {0})));
}

TEST(OnnxFaults, ScalesThatLeaveAFractionOfAnElement) {
  OnnxGraph corners = OnnxGraph().initializer("s", f32({1}, {1.5}));
  corners.node("Resize", {"x", "", "s"}, {"y"},
               {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}});
  EXPECT_TRUE(gives(corners, f32({3}, {0, 3, 6}), f32({4}, {0, 2, 4, 6})));
  EXPECT_TRUE(
      gives(binary("Resize", f32({2}, {1.5, 0.6})), iota({2, 4}), f32({3, 2}, {0, 2, 0, 2, 4, 6}), 10));
}

TEST(OnnxFaults, NanIsNotLost) {
  const Tensor nan = f32({1}, {NAN});
  for (const std::string_view op : {"ReduceMax", "ReduceMin"}) {
    EXPECT_TRUE(gives(unary(op), f32({4}, {NAN, NAN, NAN, 42}), nan));
    EXPECT_TRUE(gives(unary(op), f32({2}, {42, NAN}), nan));
  }
  EXPECT_TRUE(gives(binary("Max", filled({1}, 1)), nan, nan));
  EXPECT_TRUE(gives(unary("Relu"), nan, nan));
}

TEST(OnnxFaults, VarianceSurvivesALargeMean) {
  const Tensor x = f32({1, 1, 4}, {40000, 40001, 40002, 40003});
  const Tensor y = f32({1, 1, 4}, {-1.341635, -0.447212, 0.447212, 1.341635});
  EXPECT_TRUE(gives(binary("LayerNormalization", filled({4}, 1)), x, y));
  const OnnxGraph scaled = OnnxGraph().initializer("s", filled({1}, 1)).initializer("b", filled({1}, 0));
  EXPECT_TRUE(gives(OnnxGraph(scaled).node("InstanceNormalization", {"x", "s", "b"}, {"y"}), x, y));
  EXPECT_TRUE(
      gives(OnnxGraph(scaled).node("GroupNormalization", {"x", "s", "b"}, {"y"}, {{"num_groups", 1}}), x, y));
}

TEST(OnnxFaults, IntegersDoNotPassThroughFloats) {
  const Tensor large = i64({1}, {1152921504606846979});
  EXPECT_TRUE(gives(binary("Div", i64({1}, {11})), large, i64({1}, {104811045873349725})));
  EXPECT_TRUE(gives(binary("Mod", i64({1}, {11}), {{"fmod", 1}}), large, i64({1}, {4})));
  EXPECT_TRUE(gives(binary("Pow", i64({1}, {39})), i64({1}, {3}), i64({1}, {4052555153018976267})));
  EXPECT_TRUE(gives(binary("MatMul", i64({1, 1}, {1})), large, large));
  EXPECT_TRUE(gives(unary("ReduceSum"), large, large));
}

TEST(OnnxFaults, OldOpsetsKeepTheirMeaning) {
  EXPECT_TRUE(gives(unary("Softmax", {{"axis", 1}}), filled({2, 3, 4}, 0), filled({2, 3, 4}, 1.0 / 12), 11));
  EXPECT_TRUE(gives(unary("Softmax", {{"axis", 1}}), filled({2, 3, 4}, 0), filled({2, 3, 4}, 1.0 / 3), 13));
  EXPECT_TRUE(gives(binary("Add", f32({2}, {10, 20}), {{"broadcast", 1}, {"axis", 0}}), iota({2, 2}),
                    f32({2, 2}, {10, 11, 22, 23}), 6));
  EXPECT_TRUE(gives(unary("Slice", {{"starts", Ints{1}}, {"ends", Ints{-1}}}), iota({3}), f32({1}, {1}), 9));
}

TEST(OnnxFaults, OnlyWholeFramesAreCounted) {
  OnnxGraph graph =
      OnnxGraph().initializer("step", Tensor::scalar<int64_t>(160)).initializer("w", filled({400}, 1));
  graph.node("STFT", {"x", "step", "w"}, {"t"}).node("Shape", {"t"}, {"y"});
  EXPECT_TRUE(gives(graph, filled({1, 2000, 1}, 0), i64({4}, {1, 11, 201, 2})));
  EXPECT_TRUE(gives(graph, filled({1, 1999, 1}, 0), i64({4}, {1, 10, 201, 2})));
}

TEST(OnnxFaults, AnIgnoredLabelMayBeOutOfRangeAndItsLossInfinite) {
  EXPECT_TRUE(gives(binary("NegativeLogLikelihoodLoss", i64({2}, {-100, 1}), {{"ignore_index", -100}}),
                    f32({2, 2}, {-INFINITY, 0, -1, -3}), f32({}, {3})));
}

TEST(OnnxFaults, BlocksAndCropsKeepTheirAxesApart) {
  EXPECT_TRUE(gives(unary("DepthToSpace", {{"blocksize", 2}}), iota({1, 8, 1, 1}),
                    f32({1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7})));
  EXPECT_TRUE(gives(unary("DepthToSpace", {{"blocksize", 2}, {"mode", "CRD"}}), iota({1, 8, 1, 1}),
                    iota({1, 2, 2, 2})));
  EXPECT_TRUE(gives(unary("SpaceToDepth", {{"blocksize", 2}}), iota({1, 1, 2, 4}),
                    f32({1, 4, 1, 2}, {0, 2, 1, 3, 4, 6, 5, 7})));
  EXPECT_TRUE(gives(binary("CenterCropPad", i64({2}, {2, 2})), iota({1, 5}), f32({2, 2}, {1, 2, 0, 0})));
}

TEST(OnnxFaults, SkippingDoesNotCountSingleTokensTwice) {
  const OnnxGraph graph = unary("TfIdfVectorizer", {{"mode", "TF"},
                                                    {"min_gram_length", 1},
                                                    {"max_gram_length", 2},
                                                    {"max_skip_count", 1},
                                                    {"pool_int64s", Ints{7, 7, 8}},
                                                    {"ngram_counts", Ints{0, 1}},
                                                    {"ngram_indexes", Ints{2, 0}}});
  EXPECT_TRUE(gives(graph, i32({4}, {7, 7, 8, 8}), f32({3}, {3, 0, 2})));
}

}  // namespace
}  // namespace weft::testing
