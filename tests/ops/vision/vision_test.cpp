#include <algorithm>
#include <cmath>

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

// The tent function's weights, with the edge repeated: linear interpolation at half-pixel positions.
double linear_weight(int64_t from, int64_t to, int64_t source, int64_t target) {
  const auto length = static_cast<double>(from);
  const double x = std::clamp((static_cast<double>(target) + 0.5) * length / static_cast<double>(to) - 0.5,
                              0.0, length - 1);
  return std::max(1 - std::abs(x - static_cast<double>(source)), 0.0);
}

TEST(Resize, InterpolatesEveryAxisLikeTheDirectSum) {
  Random random(1);
  for (int round = 0; round < 20; ++round) {
    const Shape from = {random.integer(1, 3), random.integer(1, 5), random.integer(1, 40)};
    const Shape to = {random.integer(1, 3), random.integer(1, 7), random.integer(1, 40)};
    const Tensor x = random.floats(from);
    Floats expected(element_count(to));
    for (int64_t i = 0; i < element_count(to); ++i) {
      for (int64_t j = 0; j < x.size(); ++j) {
        expected[i] += x.data<float>()[j] *
                       linear_weight(from[0], to[0], j / from[2] / from[1], i / to[2] / to[1]) *
                       linear_weight(from[1], to[1], j / from[2] % from[1], i / to[2] % to[1]) *
                       linear_weight(from[2], to[2], j % from[2], i % to[2]);
      }
    }
    ASSERT_TRUE(close(evaluate("resize", {x}, {{"sizes", to}, {"mode", "linear"}}), f32(to, expected)));
  }
}

TEST(Resize, GivesTheSameBitsOnAnyThreads) {
  const Tensor x = Random(2).floats({3, 90, 70});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    const Attributes attrs = {{"sizes", Ints{3, 201, 33}}, {"mode", mode}, {"antialias", true}};
    EXPECT_TRUE(identical(evaluate("resize", {x}, attrs, several_threads()), evaluate("resize", {x}, attrs)));
  }
}

TEST(Resize, BreaksExactTiesAsAsked) {
  // From 14 to 3 elements, the middle one lies at exactly 6.5.
  const auto resized = [](const char* rounding) {
    return evaluate("resize", {iota({14}, DType::kInt8)}, {{"sizes", 3}, {"rounding", rounding}});
  };
  EXPECT_TRUE(identical(resized("halfDown"), from_floats(DType::kInt8, {3}, {2, 6, 11})));
  EXPECT_TRUE(identical(resized("halfUp"), from_floats(DType::kInt8, {3}, {2, 7, 11})));
  EXPECT_TRUE(identical(resized("floor"), from_floats(DType::kInt8, {3}, {1, 6, 11})));
  EXPECT_TRUE(identical(resized("ceil"), from_floats(DType::kInt8, {3}, {2, 7, 12})));
}

TEST(Resize, ReadsScalesAsFloat32Would) {
  EXPECT_EQ(evaluate("resize", {iota({10})}, {{"scales", double{0.7F}}}).size(), 7);
  const Attributes attrs = {{"scales", double{1.1F}}, {"coordinates", "asymmetric"}, {"rounding", "floor"}};
  EXPECT_EQ(evaluate("resize", {iota({20})}, attrs).data<float>()[11], 10);
}

TEST(Resize, AntialiasesCropsAndKeepsTheAspect) {
  EXPECT_TRUE(close(
      evaluate("resize", {f32({4}, {8, 0, 0, 16})}, {{"sizes", 2}, {"mode", "linear"}, {"antialias", true}}),
      f32({2}, {4, 8})));
  const Attributes crop = {{"sizes", 3},
                           {"mode", "linear"},
                           {"coordinates", "tfCropAndResize"},
                           {"roi", Floats{0.25, 1.25}},
                           {"extrapolation", -1}};
  EXPECT_TRUE(close(evaluate("resize", {iota({3})}, crop), f32({3}, {0.5, 1.5, -1})));
  EXPECT_EQ(evaluate("resize", {iota({2, 4})}, {{"sizes", Ints{3, 3}}, {"aspect", "notSmaller"}}).shape(),
            (Shape{3, 6}));
}

TEST(Resize, RefusesBadAttributes) {
  EXPECT_ERROR(evaluate("resize", {iota({2})}), "exactly one");
  EXPECT_ERROR(evaluate("resize", {iota({2})}, {{"scales", double{NAN}}}), "scales[0]");
  EXPECT_ERROR(evaluate("resize", {iota({2, 2})}, {{"sizes", 3}}), "1 entries", "expected 2");
  EXPECT_ERROR(evaluate("resize", {iota({0})}, {{"sizes", 3}}), "is empty");
}

TEST(GridSample, PadsInEachWay) {
  // On four pixels these are the positions -1, 1.5 and 4.5.
  const std::vector<Tensor> inputs = {f32({1, 1, 4}, {1, 2, 4, 8}), f32({1, 3, 1}, {-1.25, 0, 1.5})};
  EXPECT_TRUE(close(evaluate("gridSample", inputs), f32({1, 1, 3}, {0, 3, 0})));
  EXPECT_TRUE(close(evaluate("gridSample", inputs, {{"padding", "border"}}), f32({1, 1, 3}, {1, 3, 8})));
  EXPECT_TRUE(close(evaluate("gridSample", inputs, {{"padding", "reflection"}}), f32({1, 1, 3}, {1, 3, 6})));
  EXPECT_TRUE(close(evaluate("gridSample", inputs, {{"mode", "nearest"}}), f32({1, 1, 3}, {0, 4, 0})));
}

TEST(GridSample, ReadsCoordinatesInnermostFirstAndSurvivesWildOnes) {
  const Tensor grid = f32({1, 1, 4, 2}, {1, -1, -1, 1, INFINITY, 1e30, NAN, 0});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    EXPECT_TRUE(close(evaluate("gridSample", {iota({1, 1, 2, 3}), grid},
                               {{"mode", mode}, {"alignCorners", true}, {"padding", "border"}}),
                      f32({1, 1, 1, 4}, {2, 3, 5, NAN})));
  }
}

TEST(Regions, AreAveragedOrMaxPooled) {
  // Each image is linear in its coordinates, so a bin's average is the value at its centre.
  const std::vector<Tensor> inputs = {iota({2, 1, 6, 6}), f32({1, 4}, {1, 1, 5, 3}), i64({1}, {1})};
  EXPECT_TRUE(close(evaluate("roiAlign", inputs, {{"size", Ints{1, 2}}}), f32({1, 1, 1, 2}, {46.5, 48.5})));
  EXPECT_TRUE(close(evaluate("roiPool", inputs, {{"size", Ints{1, 2}}}), f32({1, 1, 1, 2}, {57, 59})));
}

TEST(Regions, RefuseWildBoxes) {
  const auto align = [](const Floats& box, int64_t image) {
    return evaluate("roiAlign", {iota({1, 1, 2, 2}), f32({1, 4}, box), i64({1}, {image})},
                    {{"size", Ints{1, 1}}});
  };
  EXPECT_ERROR(align({0, 0, 1, 1}, 1), "images[0] is 1");
  EXPECT_ERROR(align({0, NAN, 1, 1}, 0), "boxes[0, 1]");
  EXPECT_ERROR(align({0, 0, 1e9, 1e9}, 0), "box 0", "limit");
}

TEST(NonMaxSuppression, KeepsTheBestOfEachCluster) {
  const Tensor boxes = f32({1, 4, 4}, {0, 0, 1, 1, 1, 1.1, 0, 0.1, 5, 5, 6, 6, 9, 9, 10, 10});
  const Tensor scores = f32({1, 2, 4}, {0.5, 0.9, 0.5, 0.1, 0.7, 0.7, NAN, 0.25});
  EXPECT_TRUE(identical(
      evaluate("nonMaxSuppression", {boxes, scores}, {{"iouThreshold", 0.5}, {"scoreThreshold", 0.25}}),
      i64({3, 3}, {0, 0, 1, 0, 0, 2, 0, 1, 0})));
  EXPECT_TRUE(
      identical(evaluate("nonMaxSuppression", {boxes, scores}, {{"maxPerClass", 0}}), i64({0, 3}, {})));
}

}  // namespace
}  // namespace weft::testing
