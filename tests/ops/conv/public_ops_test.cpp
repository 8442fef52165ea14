// Expected values are worked out by hand from the ops' definitions.

#include <limits>

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

TEST(Conv, SumsEachWindow) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor w = from_floats(dtype, {1, 1, 2, 2}, {1, 2, 3, 4});
    const Tensor y = evaluate("conv", {iota({1, 1, 3, 3}, dtype), w, from_floats(dtype, {1}, {100})},
                              {{"pads", Ints{1, 0, 0, 0}}, {"strides", Ints{2, 1}}});
    EXPECT_TRUE(close(y, from_floats(dtype, {1, 1, 2, 2}, {104, 111, 157, 167})));
  }
}

TEST(Conv, PadsToTheSameSizeAroundADilatedKernel) {
  const std::vector<Tensor> inputs{f32({1, 1, 4}, {1, 2, 3, 4}), f32({1, 1, 2}, {1, 10})};
  EXPECT_TRUE(close(evaluate("conv", inputs, {{"autoPad", "sameUpper"}, {"dilations", Ints{3}}}),
                    f32({1, 1, 4}, {30, 41, 2, 3})));
  EXPECT_TRUE(close(evaluate("conv", inputs, {{"autoPad", "sameLower"}, {"dilations", Ints{3}}}),
                    f32({1, 1, 4}, {20, 30, 41, 2})));
}

TEST(Conv, GivesTheBiasWhenThereIsNothingToSum) {
  const Tensor bias = f32({1}, {7});
  EXPECT_TRUE(close(evaluate("conv", {iota({1, 0, 2}), iota({1, 0, 1}), bias}), f32({1, 1, 2}, {7, 7})));
  EXPECT_TRUE(close(evaluate("conv", {iota({1, 1, 0}), iota({1, 1, 1}), bias}, {{"pads", Ints{1, 1}}}),
                    f32({1, 1, 2}, {7, 7})));
}

TEST(Conv, ExplainsWhatDoesNotFit) {
  const Tensor x = iota({1, 4, 5, 5});
  const Tensor w = iota({6, 4, 3, 3});
  EXPECT_ERROR(evaluate("conv", {x, iota({6, 3, 3, 3})}), "has 4 channels", "take 3");
  EXPECT_ERROR(evaluate("conv", {x, iota({6, 1, 3, 3})}, {{"groups", 4}}), "6 output channels", "4 groups");
  EXPECT_ERROR(evaluate("conv", {x, w}, {{"groups", 0}}), "groups is 0");
  EXPECT_ERROR(evaluate("conv", {x, w, iota({5})}), "'bias'", "[5]", "[6]");
  EXPECT_ERROR(evaluate("conv", {x, w}, {{"strides", Ints{0, 1}}}), "strides is [0, 1]");
  EXPECT_ERROR(evaluate("conv", {x, w}, {{"pads", Ints{1, 1}}}), "pads", "4 entries");
  EXPECT_ERROR(evaluate("conv", {x, w}, {{"dilations", Ints{3, 1}}}), "spans 7", "only 5");
  EXPECT_ERROR(evaluate("conv", {x, w}, {{"dilations", Ints{int64_t{1} << 62, 1}}}), "dilations");
  EXPECT_ERROR(evaluate("conv", {iota({4, 5}), w}), "'x'", "3 to 5 axes");
}

TEST(ConvTranspose, AddsOverlappingCopiesOfTheKernel) {
  const std::vector<Tensor> inputs{f32({1, 1, 2}, {1, 10}), f32({1, 1, 3}, {1, 2, 3})};
  const auto strided = [&](Attributes attrs) {
    return evaluate("convTranspose", inputs, attrs.set("strides", Ints{2}));
  };
  EXPECT_TRUE(close(strided({}), f32({1, 1, 5}, {1, 2, 13, 20, 30})));
  EXPECT_TRUE(
      close(strided({{"pads", Ints{1, 0}}, {"outputPadding", Ints{1}}}), f32({1, 1, 5}, {2, 13, 20, 30, 0})));
  EXPECT_TRUE(close(strided({{"autoPad", "sameUpper"}}), f32({1, 1, 4}, {1, 2, 13, 20})));
  EXPECT_TRUE(close(strided({{"outputShape", Ints{4}}}), f32({1, 1, 4}, {2, 13, 20, 30})));
  EXPECT_ERROR(strided({{"pads", Ints{3, 3}}}), "output size of -1");
}

TEST(MaxPool, IgnoresPaddingAndKeepsNans) {
  const auto outputs = evaluate_all("maxPool", {f32({1, 2, 3}, {-3, -2, -5, 1, kNan, 2})},
                                    {{"kernel", Ints{2}}, {"pads", Ints{1, 0}}}, 2);
  EXPECT_TRUE(close(outputs[0], f32({1, 2, 3}, {-3, -2, -2, 1, kNan, kNan})));
  EXPECT_TRUE(identical(outputs[1], i64({1, 2, 3}, {0, 1, 1, 3, 4, 4})));
}

TEST(MaxPool, CountsIndicesInColumnMajorOrder) {
  const auto outputs = evaluate_all("maxPool", {f32({1, 1, 2, 3}, {0, 0, 9, 0, 0, 0})},
                                    {{"kernel", Ints{2, 3}}, {"order", "f"}}, 2);
  EXPECT_TRUE(identical(outputs[1], i64({1, 1, 1, 1}, {4})));
}

TEST(MaxPool, CeilModeAddsNoWindowThatStartsInThePadding) {
  Attributes attrs{{"kernel", Ints{2}}, {"strides", Ints{2}}, {"ceilMode", true}};
  const Tensor x = iota({1, 1, 5}, DType::kUInt8);
  EXPECT_TRUE(close(evaluate("maxPool", {x}, attrs), from_floats(DType::kUInt8, {1, 1, 3}, {1, 3, 4})));
  EXPECT_TRUE(close(evaluate("maxPool", {x}, attrs.set("pads", Ints{1, 1})),
                    from_floats(DType::kUInt8, {1, 1, 3}, {0, 2, 4})));
}

TEST(AveragePool, DividesByTheChosenTaps) {
  const auto mean = [](std::string_view divisor) {
    return evaluate("averagePool", {f32({1, 1, 4}, {6, 6, 6, 6})},
                    {{"kernel", Ints{3}},
                     {"strides", Ints{2}},
                     {"pads", Ints{1, 1}},
                     {"ceilMode", true},
                     {"divisor", divisor}});
  };
  EXPECT_TRUE(close(mean("inside"), f32({1, 1, 3}, {6, 6, 6})));
  EXPECT_TRUE(close(mean("padded"), f32({1, 1, 3}, {4, 6, 3})));
  EXPECT_TRUE(close(mean("kernel"), f32({1, 1, 3}, {4, 6, 2})));
}

TEST(BatchNorm, NormalisesEachChannel) {
  const Tensor y =
      evaluate("batchNorm",
               {iota({1, 2, 2}), f32({2}, {2, 3}), f32({2}, {10, 20}), f32({2}, {1, 2}), f32({2}, {3, 8})},
               {{"epsilon", 1.0}});
  EXPECT_TRUE(close(y, f32({1, 2, 2}, {9, 10, 20, 21})));
}

TEST(Lrn, LooksFurtherAheadThanBehindWithAnEvenSize) {
  const Tensor y = evaluate("lrn", {f32({1, 3, 1}, {1, 2, 3})}, {{"size", 2}, {"alpha", 2.0}, {"beta", 1.0}});
  EXPECT_TRUE(close(y, f32({1, 3, 1}, {1.0 / 6, 2.0 / 14, 3.0 / 10})));
}

TEST(Col2im, AddsOverlappingWindows) {
  const Attributes attrs{{"imageShape", Ints{3}}, {"kernel", Ints{2}}};
  EXPECT_TRUE(
      close(evaluate("col2im", {f32({1, 2, 2}, {1, 2, 10, 20})}, attrs), f32({1, 1, 3}, {1, 12, 20})));
  EXPECT_ERROR(evaluate("col2im", {iota({1, 2, 3})}, attrs), "number of windows");
}

TEST(DeformPatches, InterpolatesAndReadsZerosOutside) {
  const Tensor y = evaluate("deformPatches",
                            {f32({1, 1, 4}, {4, 8, 16, 32}), f32({1, 1, 4}, {-0.5, 0.25, 1e30, kNan}),
                             f32({1, 1, 4}, {1, 2, 1, 1})},
                            {{"kernel", Ints{1}}});
  EXPECT_TRUE(close(y, f32({1, 1, 4}, {2, 20, 0, 0})));
}

}  // namespace
}  // namespace weft::testing
