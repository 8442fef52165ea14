// Each graph is run with and without the passes, and what they left of it is counted.

#include <limits>
#include <set>

#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

class ConvolutionalPasses : public ::testing::Test {
 protected:
  /// The batch size is left open.
  ValueId input(const Shape& shape) {
    inputs_.push_back(random_.floats(shape));
    GraphInput declared{.name = str("x", inputs_.size()),
                        .dim_names = std::vector<std::string>(shape.size())};
    declared.dim_names[0] = "batch";
    Dims dims = to_dims(shape);
    dims[0] = Dim::unknown();
    return b_.input(declared, {DType::kFloat32, dims});
  }

  ValueId weights(const Shape& shape, double low = -1) { return b_.constant(random_.floats(shape, low, 1)); }
  ValueId add(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {}) {
    return b_.add(op, inputs, attrs);
  }
  int64_t channels(ValueId x) { return b_.shape(x)[1].value(); }

  /// A square convolution that pads to the same size.
  ValueId conv(ValueId x, int64_t outputs, int64_t kernel, int64_t groups = 1, int64_t stride = 1) {
    const ValueId w = b_.constant(random_.floats({outputs, channels(x) / groups, kernel, kernel}, -0.2, 0.2));
    return add("conv", {x, w, weights({outputs})},
               {{"groups", groups}, {"pads", Ints(4, kernel / 2)}, {"strides", Ints{stride, stride}}});
  }

  ValueId batch_norm(ValueId x) {
    const Shape each{channels(x)};
    return add("batchNorm", {x, weights(each), weights(each), weights(each), weights(each, 0.1)});
  }

  ValueId relu6(ValueId x) {
    return add("clip", {x, b_.scalar(DType::kFloat32, 0), b_.scalar(DType::kFloat32, 6)});
  }

  /// Makes `y` an output, and checks that the passes keep the graph's meaning.
  void finish(ValueId y) {
    b_.output("y", y);
    EXPECT_TRUE(passes_keep_meaning(graph_, inputs_));
    optimized_ = optimized(graph_);
  }

  int count(std::string_view op) const { return count_ops(optimized_, op); }
  std::set<std::string> names_in(std::string_view op) const {
    std::set<std::string> names;
    for (const Node& node : optimized_.nodes) {
      if (node.op->name != op) continue;
      names.insert(node.name);
      names.insert(node.fused_from.begin(), node.fused_from.end());
    }
    return names;
  }
  std::string kernels() const { return kernels_of(optimized_); }
  int64_t copied() const { return copied_bytes(graph_, inputs_); }
  GraphBuilder& builder() { return b_; }

 private:
  Random random_{1};
  Graph graph_;
  GraphBuilder b_{graph_};
  std::vector<Tensor> inputs_;
  Graph optimized_;
};

TEST_F(ConvolutionalPasses, TurnAResidualBlockIntoThreeNodes) {
  const ValueId x = add("relu", {batch_norm(conv(input({2, 3, 29, 27}), 32, 7, 1, 2))});
  const ValueId inner = add("relu", {batch_norm(conv(x, 32, 3))});
  finish(add("relu", {add("add", {x, batch_norm(conv(inner, 32, 3))})}));
  EXPECT_EQ(count("transpose"), 2);
  EXPECT_EQ(kernels(), "packedConv(relu) packedConv(relu) packedConv+(relu)");
}

TEST_F(ConvolutionalPasses, AddAConvolutionToItsOwnInput) {
  const ValueId x = conv(input({1, 5, 14, 14}), 16, 1);
  finish(conv(add("add", {x, conv(x, 16, 3)}), 4, 1));
  EXPECT_EQ(count("add"), 0);
}

TEST_F(ConvolutionalPasses, KeepEachNameWithTheNodeThatDoesItsWork) {
  builder().set_origin("conv");
  const ValueId x = conv(input({1, 3, 8, 8}), 4, 3);
  builder().set_origin("relu");
  const ValueId active = add("relu", {x});
  builder().set_origin("softmax");
  finish(add("softmax", {active}));
  EXPECT_EQ(names_in("packedConv"), (std::set<std::string>{"conv", "relu"}));
  EXPECT_EQ(names_in("softmax"), std::set<std::string>{"softmax"});
}

TEST_F(ConvolutionalPasses, AddABroadcastTermAndReadASharedValueInAnEpilogue) {
  const ValueId x = conv(input({2, 4, 6, 6}), 8, 3);
  const ValueId shifted = add("add", {conv(x, 8, 1), input({2, 8, 1, 1})});
  finish(add("mul", {add("relu", {x}), shifted}));
  EXPECT_EQ(kernels(), "packedConv relu packedConv(add mul)");
}

TEST_F(ConvolutionalPasses, FuseAnInvertedResidualBlock) {
  const ValueId x = conv(input({2, 3, 15, 13}), 12, 3);
  const ValueId filtered = relu6(conv(relu6(conv(x, 72, 1)), 72, 3, 72));
  finish(add("add", {conv(filtered, 12, 1), x}));
  EXPECT_EQ(count("packedConv"), 1);
  EXPECT_EQ(count("depthwiseBlock"), 1);
  EXPECT_EQ(count("clip") + count("add"), 0);
}

TEST_F(ConvolutionalPasses, KeepOneLayoutThroughSqueezeAndExcitation) {
  const ValueId linear = conv(input({2, 3, 9, 9}), 20, 3);
  const ValueId x = add("mul", {linear, add("sigmoid", {linear})});
  const ValueId mean = add("reduceMean", {x}, {{"axes", Ints{-1, -2}}, {"keepDims", true}});
  const ValueId gate = add("hardSigmoid", {conv(add("relu", {conv(mean, 5, 1)}), 20, 1)});
  finish(add("reduceMean", {conv(add("mul", {gate, x}), 8, 1)}, {{"axes", Ints{2, 3}}}));
  EXPECT_EQ(count("transpose"), 1);
  EXPECT_EQ(count("reduceMean"), 2);
  EXPECT_EQ(count("sigmoid") + count("hardSigmoid") + count("mul"), 0);
}

TEST_F(ConvolutionalPasses, GateEachImageInsideItsProjection) {
  const ValueId x = conv(input({3, 3, 23, 19}), 37, 3);
  const ValueId gated = conv(add("mul", {x, input({3, 37, 1, 1})}), 37, 1);
  builder().output("padded", conv(add("mul", {x, input({3, 37, 1, 1})}), 5, 3));
  builder().output("byPixel", conv(add("mul", {x, input({3, 1, 23, 19})}), 5, 1));
  finish(conv(add("relu", {add("add", {gated, x})}), 37, 3, 37));
  EXPECT_EQ(kernels(), "packedConv pointwise(mul mul) packedConv packedConv packedConv+(relu) packedConv");
}

TEST_F(ConvolutionalPasses, WriteConcatenatedChannelsToTheirPlaces) {
  const ValueId x = conv(input({2, 3, 27, 25}), 16, 1);
  const auto active = [&](ValueId y) { return add("relu", {y}); };
  const ValueId joined =
      add("concat", {active(conv(x, 7, 1)), add("tanh", {conv(x, 32, 3)}), conv(x, 6, 5, 2)}, {{"axis", 1}});
  const ValueId rejoined = add("concat", {conv(joined, 5, 1), conv(joined, 9, 3)}, {{"axis", 1}});
  finish(add("reduceMax", {rejoined}, {{"axes", Ints{2, 3}}}));
  EXPECT_EQ(copied(), 0);
}

TEST_F(ConvolutionalPasses, KeepOneLayoutThroughOpsThatNameAxes) {
  const ValueId x = conv(input({2, 3, 9, 8}), 10, 3);
  const std::vector<ValueId> halves =
      builder().add_multi("split", {x}, {{"axis", 1}, {"sizes", Ints{4, 6}}}, 2);
  ValueId y =
      add("concat", {add("prelu", {halves[1], weights({6, 1, 1})}), add("mul", {halves[0], weights({8})})},
          {{"axis", -3}});
  y = add("slice", {y}, {{"starts", Ints{0, 1, 2}}, {"ends", Ints{9, 8, 7}}});
  y = add("pad", {y}, {{"pads", Ints{0, 0, 1, 2, 0, 0, 3, 0}}, {"mode", "reflect"}});
  y = add("maxPool", {add("softmax", {y}, {{"axis", 1}})}, {{"kernel", Ints{2, 3}}});
  finish(add("sub", {y, add("reduceMax", {y}, {{"axes", Ints{1, 3}}, {"keepDims", true}})}));
  EXPECT_EQ(count("transpose"), 2);
  EXPECT_EQ(count("maxPool"), 1);
}

TEST_F(ConvolutionalPasses, KeepOneLayoutThroughQuantisation) {
  const ValueId x = add("averagePool", {input({2, 3, 9, 8})}, {{"kernel", Ints{1, 1}}});
  const ValueId scales = weights({3}, 0.1);
  finish(conv(add("dequantize", {add("quantize", {x, scales}), scales}), 4, 3));
  EXPECT_EQ(count("transpose"), 2);
}

TEST_F(ConvolutionalPasses, FoldAndFuseANetworkThatIsWrittenChannelsLast) {
  const Attributes last{{"layout", "channelsLast"}};
  const ValueId padded = add("pad", {input({2, 6, 5, 3})}, {{"pads", Ints{0, 1, 2, 0, 0, 0, 1, 0}}});
  const ValueId x = add("mul", {add("conv", {padded, weights({6, 3, 2, 3})}, last), weights({6})});
  const ValueId pooled =
      add("maxPool", {add("mul", {x, weights({6, 1, 1})})}, Attributes(last).set("kernel", Ints{2, 2}));
  finish(add("convTranspose", {pooled, weights({6, 2, 2, 2})}, last));
  EXPECT_EQ(kernels(), "packedConv(mul) maxPool packedConv overlapAdd");
  EXPECT_EQ(count("transpose"), 0);
}

TEST_F(ConvolutionalPasses, NormaliseConcatenatedChannelsInOnePass) {
  const ValueId x = conv(input({2, 3, 7, 7}), 11, 3);
  finish(add("relu", {batch_norm(add("concat", {x, conv(x, 16, 1)}, {{"axis", 1}}))}));
  EXPECT_EQ(kernels(), "packedConv packedConv concat pointwise(mul add relu)");
  EXPECT_EQ(copied(), 0);
}

TEST_F(ConvolutionalPasses, ShuffleChannelsInOnePass) {
  const auto shuffle = [&](ValueId x, int64_t groups) {
    const ValueId unfolded = add("reshape", {x}, {{"shape", Ints{-1, groups, channels(x) / groups, 5, 4}}});
    const ValueId swapped = add("transpose", {unfolded}, {{"perm", Ints{0, 2, 1, 3, 4}}});
    return add("reshape", {swapped}, {{"shape", Ints{-1, channels(x), 5, 4}}});
  };
  const ValueId x = conv(input({2, 3, 5, 4}), 9, 1);
  finish(shuffle(conv(shuffle(add("concat", {x, conv(x, 9, 3)}, {{"axis", 1}}), 2), 12, 1, 3), 3));
  EXPECT_EQ(count("interleaveChannels"), 2);
  EXPECT_EQ(count("concat"), 0);
}

TEST_F(ConvolutionalPasses, FoldOnlyPaddingThatTheWindowWouldAddItself) {
  const ValueId x = input({1, 2, 6, 6});
  const auto padded = [&](int64_t amount, double value) {
    return add("pad", {x, builder().scalar(DType::kFloat32, value)},
               {{"pads", Ints{amount, 0, 1, 2}}, {"axes", Ints{3, 2}}});
  };
  const Attributes window{{"kernel", Ints{2, 2}}};
  builder().output("zeros", conv(padded(1, 0), 3, 3));
  builder().output("mean", add("averagePool", {padded(2, 0)}, window));
  builder().output("ones", conv(padded(1, 1), 3, 3));
  builder().output("cropped", conv(padded(-1, 0), 3, 3));
  finish(add("maxPool", {padded(3, 0)}, window));
  EXPECT_EQ(count("pad"), 3);
}

TEST_F(ConvolutionalPasses, FoldNoPaddingIntoAWindowThatIsNotYetChecked) {
  const ValueId padded = add("pad", {input({1, 1, 3})}, {{"pads", Ints{0, 0, 1, 0, 0, 1}}});
  const ValueId strides = builder().input("strides", {DType::kInt64, {1}});
  const Attributes too_few_pads{{"pads", Ints{}}, {"strides", Fed{strides}}};
  builder().output("y", add("conv", {padded, weights({1, 1, 1})}, too_few_pads));
  EXPECT_ERROR(run_graph(builder().graph(), {iota({1, 1, 3}), i64({1}, {1})}), "should have 2 entries");
}

TEST_F(ConvolutionalPasses, LeaveTheGroupsOfAnUncheckedTransposedConvolutionToTheRun) {
  const ValueId x = builder().input("x", ValueType(DType::kFloat32));
  builder().output("y", add("convTranspose", {x, weights({2, 2, 1})}, {{"groups", 0}}));
  EXPECT_ERROR(run_graph(builder().graph(), {iota({1, 2, 3})}), "groups is 0");
}

TEST_F(ConvolutionalPasses, FoldNoNormWhoseChannelsAreNotYetChecked) {
  const ValueId x = builder().input("x", ValueType(DType::kFloat32));
  const ValueId y = add("conv", {x, weights({4, 2, 1}), weights({4})});
  const ValueId one = weights({1}, 0.1);
  builder().output("y", add("batchNorm", {y, one, one, one, one}));
  EXPECT_ERROR(run_graph(builder().graph(), {iota({1, 2, 3})}), "'scale'", "[4]");
}

TEST_F(ConvolutionalPasses, RestoreTheLayoutBeforeElementsNarrowerThanAByte) {
  const ValueId x = add("averagePool", {input({1, 3, 5, 4})}, {{"kernel", Ints{1, 1}}});
  const ValueId levels = add("mul", {x, builder().scalar(DType::kFloat32, 7)});
  finish(builder().cast(builder().cast(levels, DType::kInt4), DType::kFloat32));
}

TEST_F(ConvolutionalPasses, FoldArithmeticOnlyAlongTheChannels) {
  const ValueId x = input({1, 2, 4, 4});
  builder().output("columns", add("mul", {conv(x, 4, 1), weights({4})}));
  const ValueId infinity = builder().scalar(DType::kFloat32, std::numeric_limits<double>::infinity());
  builder().output("infinite", add("mul", {conv(x, 4, 1), infinity}));
  finish(add("add", {weights({1, 4, 1, 1}), add("mul", {conv(x, 4, 3), weights({4, 1, 1})})}));
  EXPECT_EQ(kernels(), "packedConv(mul) packedConv(mul) packedConv");
}

TEST_F(ConvolutionalPasses, PackWeightsThatAreComputedAtEachRun) {
  const ValueId w = add("reduceSum", {input({2, 5, 3, 3})}, {{"axes", Ints{0}}});
  finish(add("conv", {input({2, 3, 11}), w}, {{"autoPad", "sameLower"}}));
  EXPECT_EQ(count("packFilters"), 1);
}

TEST_F(ConvolutionalPasses, ComputeTransposedConvolutionsAsProducts) {
  Random random(2);
  ValueId y = kNoValue;
  for (int i = 0; i < 30; ++i) {
    const int64_t groups = random.integer(1, 3);
    Shape images{2, groups * random.integer(1, 4)};
    Shape filters{images[1], random.integer(1, 10)};
    const auto list = [&](int per_axis, int64_t low, int64_t high) {
      Ints values(size_t{1} * per_axis * (i % 3 + 1));
      for (int64_t& value : values) value = random.integer(low, high);
      return values;
    };
    images.append(list(1, 3, 5));
    filters.append(list(1, 1, 4));
    if (y != kNoValue) builder().output(str("y", i), y);
    y = add("convTranspose", {input(images), weights(filters), weights({groups * filters[1]})},
            {{"groups", groups},
             {"strides", list(1, 1, 4)},
             {"dilations", list(1, 1, 3)},
             {"pads", list(2, 0, 1)},
             {"outputPadding", list(1, 0, 1)}});
    y = add("leakyRelu", {batch_norm(y)});
  }
  finish(y);
  EXPECT_EQ(count("overlapAdd"), 30);
  EXPECT_EQ(count("leakyRelu"), 0);
}

}  // namespace
}  // namespace weft::testing
