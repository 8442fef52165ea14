// What exporters write and ONNX's own cases leave out. Each graph runs with and without the passes.
#include <cfloat>
#include <cmath>

#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

// One node that reads "x", and then the constants.
OnnxGraph node(std::string_view op, const std::vector<Tensor>& constants = {},
               const std::vector<OnnxAttribute>& attributes = {}) {
  OnnxGraph::Names names = {"x", "a", "b", "c"};
  names.resize(1 + constants.size());
  OnnxGraph graph;
  for (size_t i = 0; i < constants.size(); ++i) {
    if (constants[i].defined()) {
      graph.initializer(names[1 + i], constants[i]);
    } else {
      names[1 + i] = "";
    }
  }
  return graph.node(op, names, {"y"}, attributes).output("y");
}

// Whether the file declares the shape of "x" or not.
::testing::AssertionResult gives(const OnnxGraph& graph, const Tensor& x, const Tensor& y,
                                 int64_t opset = 21) {
  for (const ValueType& type : {ValueType::of(x), ValueType(x.dtype())}) {
    const Graph read = OnnxGraph(graph).input("x", type).read(opset);
    for (const bool optimize : {false, true}) {
      auto result = close(run_graph(read, {x}, optimize)[0], y);
      if (!result) return result << " on " << str(type) << (optimize ? " (optimised)" : " (plain)");
    }
  }
  return ::testing::AssertionSuccess();
}

TEST(OnnxExporters, ExperimentalOpsOfOldOpsets) {
  const Tensor x = f32({2}, {0, 2});
  const std::vector<OnnxAttribute> factors = {{"alpha", 2.0}, {"beta", 0.5}};
  EXPECT_TRUE(gives(node("Affine", {}, factors), x, f32({2}, {0.5, 4.5}), 8));
  EXPECT_TRUE(gives(node("Scale", {}, {{"scale", 3.0}}), x, f32({2}, {0, 6}), 8));
  EXPECT_TRUE(gives(node("ScaledTanh", {}, factors), x, f32({2}, {0, 1.523188}), 8));
  EXPECT_TRUE(gives(node("ParametricSoftplus", {}, factors), x, f32({2}, {1.386294, 2.626523}), 8));
  EXPECT_TRUE(gives(node("DynamicSlice", {i64({1}, {1}), i64({1}, {2})}), x, f32({1}, {2}), 9));
  EXPECT_TRUE(gives(node("ImageScaler", {}, {{"scale", 2.0}, {"bias", Floats{10, 20}}}), iota({1, 2, 1, 2}),
                    f32({1, 2, 1, 2}, {10, 12, 24, 26}), 8));
  const Tensor image = iota({1, 1, 3, 4});
  EXPECT_TRUE(gives(node("Crop", {}, {{"border", Ints{1, 2, 1, 0}}}), image, f32({1, 1, 1, 2}, {9, 10}), 8));
  EXPECT_TRUE(gives(node("Crop", {}, {{"border", Ints{1, 0, 0, 0}}, {"scale", Ints{2, 1}}}), image,
                    f32({1, 1, 2, 1}, {1, 5}), 8));
}

TEST(OnnxExporters, NormsUnderOldFlagsAndOtherNames) {
  const Tensor x = iota({1, 2, 1, 2});
  EXPECT_TRUE(
      gives(node("MeanVarianceNormalization", {}, {{"across_channels", 1}, {"normalize_variance", 0}}), x,
            f32({1, 2, 1, 2}, {-1.5, -0.5, 0.5, 1.5}), 8));
  EXPECT_TRUE(gives(node("SimplifiedLayerNormalization", {f32({2}, {5, 1})}, {{"epsilon", 0.0}}),
                    f32({2}, {1, 7}), f32({2}, {1, 1.4}), 14));
}

TEST(OnnxExporters, AnEmptyAttributeSqueezesEveryAxis) {
  const OnnxAttribute no_axes(Message().add(1, "axes").add(20, 7));
  EXPECT_TRUE(gives(node("Squeeze", {}, {no_axes}), iota({1, 2, 1}), iota({2}), 11));
}

TEST(OnnxExporters, UnbindDropsItsAxis) {
  const auto last_part = [](const Tensor& split) {
    OnnxGraph graph = OnnxGraph().initializer("split", split).initializer("last", i64({}, {-1}));
    graph.node("SplitToSequence", {"x", "split"}, {"parts"}, {{"keepdims", 0}});
    return graph.node("SequenceAt", {"parts", "last"}, {"y"}).output("y");
  };
  EXPECT_TRUE(gives(last_part(i64({}, {1})), iota({2, 2}), f32({2}, {2, 3})));
  EXPECT_TRUE(gives(last_part(i64({2}, {1, 1})), iota({2, 2}), f32({1, 2}, {2, 3})));
}

TEST(OnnxExporters, ClipHasFiniteDefaultsAndScalarBounds) {
  const auto clipped = [](const OnnxGraph& graph, int64_t opset) {
    const Tensor x = f32({2}, {-INFINITY, INFINITY});
    return run_graph(OnnxGraph(graph).input("x", x).read(opset), {x})[0];
  };
  EXPECT_TRUE(identical(clipped(node("Clip", {Tensor(), f32({}, {1})}), 13), f32({2}, {-FLT_MAX, 1})));
  EXPECT_TRUE(identical(clipped(node("Clip", {}, {{"min", 0.0}}), 9), f32({2}, {0, FLT_MAX})));
  EXPECT_TRUE(gives(node("Clip", {f32({1}, {0}), f32({1}, {1})}), f32({}, {2}), f32({}, {1})));
}

TEST(OnnxExporters, ActivationsHaveAnyCapitals) {
  const OnnxAttribute names(Message().add(1, "activations").add(9, "hardsigmoid").add(20, 8));
  const Tensor one = f32({1, 1, 1}, {1});
  EXPECT_TRUE(gives(node("RNN", {one, one}, {names}), one, f32({1, 1, 1, 1}, {0.7})));
}

TEST(OnnxExporters, ATrainingFlagMayBeAnInput) {
  OnnxGraph graph = OnnxGraph().input("x", iota({2})).input("training", Tensor::scalar(false));
  const Graph read = graph.node("Dropout", {"x", "", "training"}, {"y"}).output("y").read();
  EXPECT_TRUE(identical(run_graph(read, {iota({2}), Tensor::scalar(false)})[0], iota({2})));
  EXPECT_ERROR(run_graph(read, {iota({2}), Tensor::scalar(true)}), "training is out of scope");
  EXPECT_ERROR(node("Dropout", {Tensor(), Tensor::scalar(true)}).input("x", iota({2})).read(),
               "out of scope");
}

TEST(OnnxExporters, FourBitWeightsAreRearrangedBeforeTheyAreDequantised) {
  OnnxGraph graph = OnnxGraph().initializer("pads", i64({4}, {0, 1, 0, 0}));
  graph.node("Cast", {"x"}, {"q"}, {{"to", DType::kInt4}}).node("Transpose", {"q"}, {"t"});
  graph.node("Pad", {"t", "pads"}, {"p"}).node("Cast", {"p"}, {"y"}, {{"to", DType::kFloat32}}).output("y");
  EXPECT_TRUE(gives(graph, f32({2, 2}, {-8, 1, 2, 7}), f32({2, 3}, {0, -8, 2, 0, 1, 7})));
}

TEST(OnnxExporters, UnpoolingUndoesThePoolingOfAnOddSize) {
  const Tensor x = f32({1, 2, 3}, {1, 2, 9, 4, 3, 9});
  const std::vector<OnnxAttribute> window = {{"kernel_shape", Ints{2}}, {"strides", Ints{2}}};
  OnnxGraph graph =
      OnnxGraph().node("MaxPool", {"x"}, {"most", "at"}, window).node("Shape", {"x"}, {"shape"});
  graph.node("MaxUnpool", {"most", "at", "shape"}, {"y"}, window).output("y");
  EXPECT_TRUE(gives(graph, x, f32({1, 2, 3}, {0, 2, 0, 4, 0, 0})));
  // The second index would lie outside its window, so these count through [1, 2, 2].
  EXPECT_TRUE(gives(node("MaxUnpool", {i64({1, 2, 1}, {1, 2}), i64({3}, {1, 2, 3})}, window),
                    f32({1, 2, 1}, {2, 4}), f32({1, 2, 3}, {0, 2, 0, 4, 0, 0})));
}

TEST(OnnxExporters, ShrinkingAlignsTheCornersUnlessTheOpsetKeepsAFraction) {
  OnnxGraph graph = node("Resize", {Tensor(), f32({1}, {0.5})},
                         {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}});
  const Tensor x = iota({5});
  EXPECT_TRUE(gives(graph, x, f32({2}, {0, 4}), 18));
  EXPECT_TRUE(gives(graph, x, f32({2}, {0, 4 / 1.5}), 19));
  const Graph from_pytorch = OnnxGraph::read(graph.input("x", x).model(20).add(2, "pytorch"));
  EXPECT_TRUE(close(run_graph(from_pytorch, {x})[0], f32({2}, {0, 4})));
}

// Output i lies at i / 2 - 0.5.
TEST(OnnxExporters, AWholeCoordinateOfACropIsNotRoundedUp) {
  const OnnxGraph graph = node("Resize", {f32({2}, {-0.125, 1.25}), Tensor(), i64({1}, {12})},
                               {{"coordinate_transformation_mode", "tf_crop_and_resize"},
                                {"nearest_mode", "ceil"},
                                {"extrapolation_value", -1.0}});
  EXPECT_TRUE(gives(graph, iota({5}), f32({12}, {-1, 0, 1, 1, 2, 2, 3, 3, 4, 4, -1, -1})));
}

// Output i lies at i / 1.5.
TEST(OnnxExporters, AWholeCoordinateOfASymmetricResizeIsNotRoundedUp) {
  const OnnxGraph graph =
      node("Resize", {Tensor(), f32({1}, {1.5})},
           {{"coordinate_transformation_mode", "half_pixel_symmetric"}, {"nearest_mode", "ceil"}});
  EXPECT_TRUE(gives(graph, iota({9}), f32({13}, {0, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8, 8})));
}

TEST(OnnxRanks, TheOutputAxisOfAScanNeedsNone) {
  const OnnxGraph body = OnnxGraph().parameters({"row"}).output("row");
  for (const int axis : {1, -2}) {
    const OnnxGraph graph =
        node("Scan", {}, {{"body", body}, {"num_scan_inputs", 1}, {"scan_output_axes", Ints{axis}}});
    EXPECT_TRUE(gives(graph, iota({2, 3, 1}), f32({3, 2, 1}, {0, 3, 1, 4, 2, 5})));
  }
}

TEST(OnnxRanks, AnEllipsisNeedsNone) {
  const auto einsum = [](const char* equation, const std::vector<Tensor>& others) {
    return node("Einsum", others, {{"equation", equation}});
  };
  EXPECT_TRUE(gives(einsum("...i,...i", {iota({3, 2})}), iota({2, 1, 2}), f32({2, 3}, {1, 3, 5, 3, 13, 23})));
  EXPECT_TRUE(gives(einsum("i...,i...->...i", {iota({2, 2})}), iota({2}), f32({2, 2}, {0, 2, 0, 3})));
  EXPECT_TRUE(gives(einsum("i...j,j->i...", {iota({2})}), iota({2, 1, 2, 2}), f32({2, 1, 2}, {1, 3, 5, 7})));
  EXPECT_TRUE(gives(einsum("...ii->...i", {}), iota({2, 2}), f32({2}, {0, 3})));
}

TEST(OnnxRanks, HardmaxAndAttentionNeedNone) {
  EXPECT_TRUE(
      gives(node("Hardmax", {}, {{"axis", 0}}), f32({2, 2}, {1, 2, 1, 3}), f32({2, 2}, {1, 0, 0, 1})));
  EXPECT_TRUE(gives(node("Hardmax"), iota({2, 0}), iota({2, 0})));
  // Equal keys share the attention equally.
  const Tensor keys = f32({1, 1, 2, 1}, {1, 1});
  const Tensor values = f32({1, 1, 2, 1}, {2, 4});
  EXPECT_TRUE(gives(node("Attention", {keys, values}), iota({1, 1, 1, 1}), f32({1, 1, 1, 1}, {3}), 23));
  EXPECT_TRUE(gives(node("Attention", {keys.reshaped({1, 2, 1}), values.reshaped({1, 2, 1})},
                         {{"q_num_heads", 1}, {"kv_num_heads", 1}}),
                    iota({1, 1, 1}), f32({1, 1, 1}, {3}), 23));
  const std::vector quarter_turn = {f32({1, 1, 1}, {0}), f32({1, 1, 1}, {1})};
  EXPECT_TRUE(gives(node("RotaryEmbedding", quarter_turn), f32({1, 1, 1, 2}, {1, 2}),
                    f32({1, 1, 1, 2}, {-2, 1}), 23));
}

TEST(OnnxRanks, SurviveAxesThatAreInputs) {
  const Tensor axes = i64({1}, {0});
  OnnxGraph graph = OnnxGraph().input("x", iota({3})).input("axes", axes);
  graph.initializer("one", i64({1}, {1})).initializer("three", i64({1}, {3}));
  graph.initializer("pads", i64({2}, {1, 0})).node("Slice", {"x", "one", "three", "axes"}, {"cut"});
  graph.node("Pad", {"cut", "pads", "", "axes"}, {"padded"}).node("Unsqueeze", {"padded", "axes"}, {"row"});
  const Graph read = graph.node("Squeeze", {"row", "axes"}, {"y"}).output("y").read();
  const ValueType& type = read.values[read.outputs[0].value].type;
  ASSERT_TRUE(type.ranked);
  EXPECT_EQ(type.rank(), 1);
  EXPECT_TRUE(identical(run_graph(read, {iota({3}), axes})[0], iota({3})));
}

}  // namespace
}  // namespace weft::testing
