// Static 8-bit graphs, against the same graphs run as floats between their round trips.
#include <algorithm>
#include <array>
#include <cmath>

#include "tests/support/expressions.h"

namespace weft::testing {
namespace {

using enum DType;

class StaticInt8 : public Expressions {
 protected:
  Expr constant(const Tensor& tensor) { return {builder_, builder_.constant(tensor)}; }
  Expr scale(double step) { return constant(f32({}, {step})); }
  Expr zero_point(int offset) {
    return constant(from_floats(codes_, {}, {offset + (codes_ == kUInt8 ? 128.0 : 0)}));
  }

  Expr quantized(Expr x, double step, int offset = 3) {
    return node("quantize", {x, scale(step), zero_point(offset)});
  }
  Expr dequantized(Expr x, double step, int offset = 3) {
    return node("dequantize", {x, scale(step), zero_point(offset)});
  }
  Expr round_trip(Expr x, double step, int offset = 3) {
    return dequantized(quantized(x, step, offset), step, offset);
  }
  Expr activations(const Shape& shape) {
    return dequantized(input(random_.tensor(codes_, shape, -128, 255)), 0.02);
  }

  /// With a scale for each output, such that the results are about 1.
  Expr filters(const Shape& shape, int axis = 0, bool asymmetric = false) {
    const double step = 0.01 / std::sqrt(element_count(shape) / shape[axis]);
    const DType dtype = asymmetric ? kUInt8 : kInt8;
    return node("dequantize",
                {constant(random_.tensor(dtype, shape, -128, 255)),
                 constant(random_.floats({shape[axis]}, step / 2, step)),
                 asymmetric ? constant(random_.tensor(dtype, {shape[axis]}, 120, 135)) : Expr()},
                {{"axis", axis}});
  }

  /// The kernels, once the bytes are found within one step of the plain ones, and nearly all equal.
  std::string in_bytes(Expr y) {
    const Graph graph = graph_of({y});
    const Tensor actual = run_graph(graph, inputs_, true, 3)[0];
    const Tensor expected = run_graph(graph, inputs_, false)[0];
    EXPECT_TRUE(identical(actual, run_graph(graph, inputs_)[0]));
    EXPECT_EQ(str(actual), str(expected));
    Ints errors = to_ints(evaluate("sub", {widened(actual), widened(expected)}));
    for (int64_t& error : errors) error = std::abs(error);
    EXPECT_LE(std::ranges::max(errors), 1);
    EXPECT_LE(std::ranges::count(errors, 1), 1 + std::ssize(errors) / 200);
    const Ints codes = to_ints(expected);
    EXPECT_LT(std::ranges::min(codes), std::ranges::max(codes));
    return kernels_of(optimized(graph));
  }

  void start_again(int round) {
    graph_ = {};
    inputs_.clear();
    codes_ = round % 2 == 0 ? kUInt8 : kInt8;
  }

  static Tensor widened(const Tensor& bytes) { return evaluate("cast", {bytes}, {{"dtype", kInt32}}); }
  static bool has(const std::string& kernels, std::string_view part) {
    return kernels.find(part) != std::string::npos;
  }

  DType codes_ = kUInt8;
};

TEST_F(StaticInt8, ConvolvesInAnyWindowAndGroups) {
  for (int round = 0; round < 120; ++round) {
    start_again(round);
    const bool depthwise = round % 3 == 0;
    const int64_t groups =
        depthwise ? random_.integer(2, 150) : std::array{1, 1, 2, 8}[random_.integer(0, 3)];
    const int64_t inputs = depthwise ? 1 : round % 7 == 0 ? 64 : random_.integer(2, 15);
    Shape x{random_.integer(1, 2), groups * inputs};
    Shape w{depthwise ? groups : groups * random_.integer(2, 140 / groups), inputs};
    Ints strides;
    Ints dilations;
    Ints pads;
    for (int64_t axes = random_.integer(1, depthwise ? 2 : 3); axes > 0; --axes) {
      x.push_back(random_.integer(9, axes == 1 && round % 5 == 0 ? 120 : 11));
      w.push_back(random_.integer(1, depthwise ? 5 : 3));
      strides.push_back(random_.integer(1, 2));
      dilations.push_back(random_.integer(1, 2));
      pads.insert(pads.end(), {random_.integer(0, 2), random_.integer(0, 2)});
    }
    const bool asymmetric = round % 11 == 0;
    Expr y = node("conv", {activations(x), filters(w, 0, asymmetric), weights({w[0]})},
                  {{"groups", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}});
    if (round % 4 == 0) y = node("clip", {y, y.scalar(-0.3), y.scalar(1.1)});
    SCOPED_TRACE(str(x, " with ", w));
    const std::string kernels = in_bytes(quantized(y, 0.02, -20));
    EXPECT_EQ(kernels.starts_with(depthwise ? "depthwiseInteger" : "packedConvInteger"),
              !depthwise || !asymmetric)
        << kernels;
    EXPECT_EQ(has(kernels, "quantize"), depthwise && asymmetric) << kernels;
  }
}

TEST_F(StaticInt8, MultipliesAndAddsAResidual) {
  for (int round = 0; round < 40; ++round) {
    start_again(round);
    const int64_t m = random_.integer(2, 150);
    const int64_t k = random_.integer(1, 100);
    const int64_t n = random_.integer(2, 150);
    const Expr x = activations({m, k});
    const Expr y = round % 3 == 0 ? node("gemm", {x, filters({n, k}), weights({n})},
                                         {{"transB", "T"}, {"alpha", 0.5}, {"beta", 2}})
                                  : x.with("matmul", filters({k, n}, 1, round % 5 == 0));
    EXPECT_EQ(in_bytes(quantized(y, 0.02)), "linearInteger");
    EXPECT_EQ(fused({y.apply("gelu")}), "linearInteger(gelu)");
    EXPECT_EQ(
        in_bytes(quantized((activations({m, n}) + round_trip(y, 0.0131, 9)).apply("relu"), 0.0317, -100)),
        "linearInteger");
  }
}

TEST_F(StaticInt8, StaysInBytesThroughANetwork) {
  for (int round = 0; round < 2; ++round) {
    start_again(round);
    const Expr first = round_trip(
        activations({2, 3, 12, 12}).with("conv", filters({24, 3, 3, 3})).apply("relu"), 0.0171, -128);
    const Expr pooled = round_trip(
        first.apply("maxPool", {{"kernel", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"pads", Ints{1, 1, 1, 1}}}),
        0.0171, -128);
    const Expr second = round_trip(pooled.with("conv", filters({24, 24, 1, 1})), 0.0113);
    const Expr sum = round_trip(second + pooled, 0.0293);
    const Expr larger = round_trip(sum.apply("resize", {{"scales", Floats{1, 1, 2, 2}}}), 0.0293);
    const Expr joined =
        round_trip(concat({larger, first}, 1), 0.0293).apply("pad", {{"pads", Ints{0, 0, 1, 1, 0, 0, 1, 1}}});
    EXPECT_EQ(in_bytes(quantized(joined, 0.0293)),
              "packedConvInteger maxPool packedConvInteger resize lookUp concat pad");
  }
}

TEST_F(StaticInt8, PoolsBytesInAnyWindow) {
  for (int round = 0; round < 6; ++round) {
    start_again(round);
    const int64_t side = 2 + round;
    const Expr x = activations({2, 13 * side, 9, 11});
    EXPECT_TRUE(in_bytes(quantized(x.apply("maxPool", {{"kernel", Ints{side, side}},
                                                       {"pads", Ints{1, 0, 1, 1}},
                                                       {"ceilMode", true},
                                                       {"strides", Ints{1, 2}}}),
                                   0.02))
                    .starts_with("maxPool"));
  }
}

TEST_F(StaticInt8, TabulatesFunctionsOfOneValue) {
  for (int round = 0; round < 2; ++round) {
    start_again(round);
    const Expr x = activations({7, 301});
    const Expr swish = quantized(x * round_trip(x.apply("sigmoid"), 1.0 / 256, -128), 0.01);
    EXPECT_EQ(fused({swish}), "lookUp");
    EXPECT_EQ(fused({quantized(x, 0.02)}), "copy");
    EXPECT_EQ(fused({quantized(x * activations({301}), 0.05)}),
              "dequantizePerTensor pointwise(dequantizePerTensor mul quantizePerTensor)");
  }
}

TEST_F(StaticInt8, FusesAttentionAndNormsThroughRoundTrips) {
  const auto rounded = [&](Expr x) { return round_trip(x, 0.05); };
  const Expr x = activations({2, 9, 8});
  const Expr scores = rounded(rounded(x.with("matmul", rounded(x.transpose({0, 2, 1})) * 0.1)) * 0.5);
  const Expr mixed =
      rounded(round_trip(rounded(scores.apply("collapse", {{"axis", 2}})).apply("softmax"), 1.0 / 255, -128)
                  .reshape(Ints{2, 9, 9})
                  .with("matmul", x));
  const Attributes last{{"axes", Ints{-1}}, {"keepDims", true}};
  const Expr centred = rounded(mixed - mixed.apply("reduceMean", last));
  const Expr normal =
      rounded(centred / rounded((centred * centred).apply("reduceMean", last) + 1.0).apply("sqrt"));
  const Graph graph = graph_of({normal});
  EXPECT_TRUE(passes_keep_meaning(graph, inputs_, 0.11));
  EXPECT_EQ(count_ops(optimized(graph), "attention"), 1);
  EXPECT_EQ(count_ops(optimized(graph), "layerNorm"), 1);

  const Expr clipped = round_trip(x.with("matmul", x.transpose({0, 2, 1})), 0.25, -128);
  EXPECT_FALSE(has(fused({clipped.apply("softmax").with("matmul", x)}), "attention"));
}

TEST_F(StaticInt8, LeavesASumApartWhoseStepIsFarFinerThanItsTerms) {
  const Expr y = round_trip(activations({9, 30}).with("matmul", filters({30, 20}, 1)), 0.02);
  EXPECT_NE(kernels_of(optimized(graph_of({quantized(activations({9, 20}) + y, 1e-6)}))), "linearInteger");
}

TEST_F(StaticInt8, ConvolvesEachChannelAsFloatsOnlyWhileThatIsExact) {
  for (const int64_t taps : {258, 301}) {
    start_again(0);
    const Tensor x = random_.tensor(kUInt8, {1, 4, 1, 310}, 255, 255);
    const Expr y = node("convInteger", {input(x), input(random_.tensor(kUInt8, {4, 1, 1, taps}, 255, 255))},
                        {{"groups", 4}});
    EXPECT_EQ(fused({y}).find("convInteger") == std::string::npos, taps == 258);
  }
}

}  // namespace
}  // namespace weft::testing
