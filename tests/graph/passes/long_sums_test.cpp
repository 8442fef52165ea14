// Adding 0.1 to a float a million times gives 100958. No op may add that way, with or without the passes.
#include <cmath>

#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

constexpr int64_t kSide = 1024;
constexpr int64_t kCount = kSide * kSide;
constexpr double kTenth = 0.1F;

Tensor filled(const Shape& shape, double value) { return clone(f32({}, {value}).broadcast_to(shape)); }

/// Whether the last element of the op's result is right. The inputs after the first are constants.
::testing::AssertionResult ends_in(double expected, std::string_view op, const std::vector<Tensor>& inputs,
                                   const Attributes& attrs = {}) {
  Graph graph;
  GraphBuilder b(graph);
  std::vector<ValueId> operands{b.input("x", ValueType::of(inputs[0]))};
  for (size_t i = 1; i < inputs.size(); ++i) operands.push_back(b.constant(inputs[i]));
  b.output("y", b.add(op, operands, attrs));
  for (const bool optimize : {false, true}) {
    const Tensor y = run_graph(graph, {inputs[0]}, optimize)[0];
    const double actual = y.data<float>()[y.size() - 1];
    if (!(std::abs(actual - expected) <= 1e-4 * expected))
      return ::testing::AssertionFailure() << actual << " for " << expected << ", optimised: " << optimize;
  }
  return ::testing::AssertionSuccess();
}

TEST(LongSums, OfPoolsAndMeans) {
  const Tensor image = filled({1, 2, kSide, kSide}, kTenth);
  const Tensor sound = image.reshaped({1, 2, kCount});
  EXPECT_TRUE(ends_in(kTenth, "averagePool", {image}, {{"kernel", Ints{kSide, kSide}}}));
  EXPECT_TRUE(ends_in(kTenth, "averagePool", {sound}, {{"kernel", Ints{kCount}}}));
  EXPECT_TRUE(ends_in(kTenth, "reduceMean", {image}, {{"axes", Ints{2, 3}}}));
  EXPECT_TRUE(ends_in(kTenth, "reduceMean", {image.reshaped({1, kSide, kSide, 2})}, {{"axes", Ints{1, 2}}}));
  EXPECT_TRUE(ends_in(kTenth, "resize", {sound},
                      {{"sizes", Ints{1, 2, 1}}, {"mode", "linear"}, {"antialias", true}}));
  EXPECT_TRUE(ends_in(kTenth, "roiAlign", {image, f32({1, 4}, {0, 0, kSide - 1, kSide - 1}), i64({1}, {0})},
                      {{"size", Ints{1, 1}}}));
}

TEST(LongSums, OfNormsAndScans) {
  const Tensor line = filled({kCount}, kTenth);
  EXPECT_TRUE(ends_in(kTenth * kCount, "cumSum", {line}));
  EXPECT_TRUE(ends_in(1, "rmsNorm", {line}, {{"epsilon", 0.0}}));
  EXPECT_TRUE(ends_in(kTenth * kSide, "nrm2", {line}));
  line.data<float>()[0] = 1;
  const double share = 1 / (kCount - 1 + std::exp(1 - kTenth));
  EXPECT_TRUE(ends_in(share, "softmax", {line}));
  EXPECT_TRUE(ends_in(share, "softmax", {clone(line.reshaped({kCount, 1}).broadcast_to({kCount, 2}))},
                      {{"axis", 0}}));
}

TEST(LongSums, OfProducts) {
  for (const int64_t rows : {1, 3}) {
    for (const int64_t columns : {1, 2}) {
      EXPECT_TRUE(
          ends_in(kTenth * kCount, "matmul", {filled({rows, kCount}, kTenth), filled({kCount, columns}, 1)}))
          << rows << " by " << columns;
    }
  }
  const Shape window{16, 1, 256, 256};
  EXPECT_TRUE(ends_in(kTenth * 256 * 256, "conv", {filled({1, 16, 256, 256}, kTenth), filled(window, 1)},
                      {{"groups", 16}}));
  const Tensor values = filled({1, kCount, 2}, kTenth);
  EXPECT_TRUE(ends_in(kTenth, "attention", {filled({1, 1, 2}, 0), values, values}));
  EXPECT_TRUE(ends_in(kTenth * kCount, "csrMatmul",
                      {i64({2}, {0, kCount}), Tensor::zeros(DType::kInt64, {kCount}),
                       filled({kCount}, kTenth), filled({1}, 1)}));
}

}  // namespace
}  // namespace weft::testing
