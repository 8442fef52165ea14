#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

TEST(Reshape, InfersAndCopiesSizes) {
  EXPECT_TRUE(identical(
      evaluate("reshape", {iota({2, 3, 4})}, {{"shape", Ints{0, -1}}, {"zeroCopies", true}}), iota({2, 12})));
  EXPECT_TRUE(identical(evaluate("reshape", {iota({3, 0})}, {{"shape", Ints{0, 7}}}), iota({0, 7})));
  EXPECT_ERROR(evaluate("reshape", {iota({2, 3})}, {{"shape", Ints{4, -1}}}), "6 elements", "[4, -1]");
  EXPECT_ERROR(evaluate("reshape", {iota({2, 3})}, {{"shape", Ints{-1, -1}}}), "one -1");
}

TEST(Reshape, KeepsRowMajorOrderFromAnyStrides) {
  Random random(1);
  const std::vector<Shape> shapes = {{24}, {2, 12}, {4, 6}, {6, 1, 4}, {2, 3, 4}, {3, 2, 2, 2}, {1, 8, 3, 1}};
  for (int round = 0; round < 10; ++round) {
    for (const Shape& from : shapes) {
      for (const Shape& to : shapes) {
        ASSERT_TRUE(
            identical(evaluate("reshape", {scrambled(iota(from), random)}, {{"shape", to}}), iota(to)));
      }
    }
  }
}

TEST(Reshape, SplitsAStridedAxisWithoutCopying) {
  const Tensor transposed = iota({6, 4}).permuted({1, 0});
  EXPECT_EQ(evaluate("reshape", {transposed}, {{"shape", Ints{2, 2, 3, 2}}}).bytes(), transposed.bytes());
}

TEST(Squeeze, AddsAndRemovesUnitAxes) {
  EXPECT_TRUE(identical(evaluate("squeeze", {iota({1, 3, 1})}), iota({3})));
  EXPECT_TRUE(identical(evaluate("squeeze", {iota({1, 3, 1})}, {{"axes", -1}}), iota({1, 3})));
  EXPECT_TRUE(identical(evaluate("unsqueeze", {iota({3})}, {{"axes", Ints{-1, 0}}}), iota({1, 3, 1})));
  EXPECT_TRUE(identical(evaluate("collapse", {iota({2, 3, 4})}, {{"axis", -1}}), iota({6, 4})));
  EXPECT_ERROR(evaluate("squeeze", {iota({1, 3})}, {{"axes", 1}}), "axis 1", "[1, 3]");
}

TEST(Transpose, PermutesAxes) {
  EXPECT_TRUE(identical(evaluate("transpose", {iota({2, 3})}), f32({3, 2}, {0, 3, 1, 4, 2, 5})));
  EXPECT_ERROR(evaluate("transpose", {iota({2, 3})}, {{"perm", Ints{0, 0}}}), "twice");
}

TEST(Slice, ClampsAndSteps) {
  const auto slice = [](int64_t start, int64_t end, int64_t step) {
    return evaluate("slice", {iota({5})}, {{"starts", start}, {"ends", end}, {"steps", step}});
  };
  EXPECT_TRUE(identical(slice(1, INT64_MAX, 2), f32({2}, {1, 3})));
  EXPECT_TRUE(identical(slice(-1, INT64_MIN, -2), f32({3}, {4, 2, 0})));
  EXPECT_TRUE(identical(slice(9, 0, INT64_MIN), f32({1}, {4})));
  EXPECT_TRUE(identical(slice(3, 1, 1), f32({0}, {})));
  EXPECT_ERROR(slice(0, 1, 0), "step is 0");
}

TEST(Split, CutsUnevenParts) {
  EXPECT_TRUE(identical(evaluate_all("split", {iota({5})}, {}, 3)[2], f32({1}, {4})));
  EXPECT_TRUE(identical(evaluate_all("split", {iota({2, 3})}, {{"axis", 1}, {"sizes", Ints{1, 2}}}, 2)[1],
                        f32({2, 2}, {1, 2, 4, 5})));
  EXPECT_ERROR(evaluate_all("split", {iota({5})}, {{"sizes", Ints{1, 2}}}, 2), "is 3 but should be 5");
}

TEST(BroadcastTo, BroadcastsBothWays) {
  EXPECT_TRUE(
      identical(evaluate("broadcastTo", {iota({2, 1})}, {{"shape", Ints{1, 2}}}), f32({2, 2}, {0, 0, 1, 1})));
}

TEST(ShapeOf, GivesARangeOfSizes) {
  EXPECT_TRUE(identical(evaluate("shapeOf", {iota({2, 3, 4})}, {{"start", -2}}), i64({2}, {3, 4})));
  EXPECT_TRUE(identical(evaluate("sizeOf", {iota({2, 3, 4})}), i64({}, {24})));
}

}  // namespace
}  // namespace weft::testing
