// The passes on empty axes, on huge and tiny constants, and on infinities.
#include <cmath>

#include "graph/import/expr.h"
#include "runtime/context.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

class Extremes : public ::testing::Test {
 protected:
  Expr input(const Dims& dims) {
    return {b_, b_.input(str("x", graph_.inputs.size()), {DType::kFloat32, dims})};
  }
  Expr constant(const Tensor& tensor) { return {b_, b_.constant(tensor)}; }
  Tensor run(Expr y, const std::vector<Tensor>& inputs) {
    graph_.outputs.clear();
    b_.output("y", y);
    return run_graph(graph_, inputs)[0];
  }
  std::string method() const {
    for (const Node& node : optimized(graph_).nodes) {
      if (node.op->name == "packedConv") return std::string(node.attrs.get_string("method"));
    }
    return "";
  }

  Graph graph_;
  GraphBuilder b_{graph_};
  Random random_{7};
};

TEST_F(Extremes, AScaleThatWouldOverflowOrUnderflowTheWeightsStaysOutside) {
  const Expr x = input({1, 1, 1, 2});
  const auto scaled = [&](double weight, double scale) {
    return x.with("conv", constant(f32({1, 1, 1, 1}, {weight}))) * scale;
  };
  EXPECT_TRUE(identical(run(scaled(0x1p70, 0x1p70), {f32({1, 1, 1, 2}, {0, 0x1p-120})}),
                        f32({1, 1, 1, 2}, {0, 0x1p20})));
  EXPECT_TRUE(identical(run(scaled(0x1p120, 0x1p10), {f32({1, 1, 1, 2}, {0, 0x1p-120})}),
                        f32({1, 1, 1, 2}, {0, 0x1p10})));
  EXPECT_TRUE(identical(run(scaled(0x1p-70, 0x1p-70), {f32({1, 1, 1, 2}, {0, 0x1p120})}),
                        f32({1, 1, 1, 2}, {0, 0x1p-20})));
  run(scaled(3, 0.5), {iota({1, 1, 1, 2})});
  EXPECT_EQ(count_ops(optimized(graph_), "mul"), 0);
}

// As exporters write it: a 0 in a computed shape copies an axis, and nothing ties the inputs' batch sizes.
TEST_F(Extremes, EveryLayerOfADeepDecoderFusesThoughSizesMayBeEmpty) {
  constexpr int kLayers = 24;
  const auto loose = [&](const char* length) {
    const GraphInput declared{.name = str("x", graph_.inputs.size()),
                              .dim_names = {"batch", length, ""},
                              .advised_shape = Shape{-1, -1, 8}};
    return Expr(b_, b_.input(declared, {DType::kFloat32, {Dim::unknown(), Dim::unknown(), 8}}));
  };
  const auto project = [&](Expr x) {
    const Expr rows = x.reshape(Ints{-1, 8}).with("matmul", constant(random_.floats({8, 8})));
    return rows.apply("reshape", {{"shape", x.sizes().fed()}, {"zeroCopies", true}});
  };
  Expr x = loose("tokens");
  for (int layer = 0; layer < kLayers; ++layer) {
    const Expr keys = loose("past").with("concat", project(x), {{"axis", 1}});
    const Expr weights = project(x).with("matmul", keys.transpose({0, 2, 1})).apply("softmax");
    x = x + project(weights.with("matmul", keys)).apply("gelu");
  }
  b_.output("y", x);
  const Graph fused = optimized(graph_);
  EXPECT_EQ(count_ops(fused, "attention"), kLayers);
  EXPECT_EQ(count_ops(fused, "gelu"), 0);
  EXPECT_LE(count_ops(fused, "shapeOf"), 6);
}

TEST_F(Extremes, AddingAndSubtractingALargeNumberStillRounds) {
  const Expr x = input({1, 4, 1, 4});
  const Tensor data = random_.floats({1, 4, 1, 4}, -20, 20);
  for (const Expr y : {x.with("conv", constant(random_.floats({4, 4, 1, 1}))),
                       x.with("matmul", constant(random_.floats({4, 4})))}) {
    const Tensor expected = evaluate("round", {run(y, {data})});
    EXPECT_TRUE(close(run(y + 0x1.8p23 + -0x1.8p23, {data}), expected, 0));
  }
}

TEST_F(Extremes, AMeanFarFromZeroIsSubtractedFirst) {
  const Expr pooled = input({1, 1, 1, 2}).apply("maxPool", {{"kernel", Ints{1, 1}}});
  const auto one = [&](double value) { return constant(f32({1}, {value})); };
  const Expr y{b_, b_.add("batchNorm", {pooled, one(0.1), one(0), one(8e6), one(1)}, {{"epsilon", 0.0}})};
  EXPECT_TRUE(close(run(y, {f32({1, 1, 1, 2}, {8e6, 8e6 + 1})}), f32({1, 1, 1, 2}, {0, 0.1})));
}

TEST_F(Extremes, NormsOfHugeAndTinyRows) {
  const Expr y = input({4}).apply("layerNorm", {{"epsilon", 0.0}});
  for (const double size : {1e30, 1e-30})
    EXPECT_TRUE(close(run(y, {f32({4}, {size, -size, size, -size})}), f32({4}, {1, -1, 1, -1}))) << size;
}

TEST_F(Extremes, AnInfinityReachesOnlyTheWindowsAndGroupsThatHoldIt) {
  struct Case {
    Shape images;
    Shape weights;
    int64_t groups;
    std::string_view method;
  };
  for (const Case& test : {Case{{1, 32, 21, 23}, {80, 32, 3, 3}, 1, "winograd4"},
                           Case{{2, 64, 119, 2}, {64, 64, 3, 3}, 1, "winograd2"},
                           Case{{2, 12, 3, 2}, {4, 3, 3, 3}, 4, "mergedGroups"},
                           Case{{2, 12, 9, 60}, {4, 3, 3, 3}, 4, "planar"}}) {
    graph_ = {};
    Shape results = test.images;
    results[1] = test.weights[0];
    const Expr x = input(to_dims(test.images));
    const Expr y{
        b_,
        b_.add("conv", {x, constant(random_.floats(test.weights)), constant(random_.floats({results[1]}))},
               {{"groups", test.groups}, {"pads", Ints{1, 1, 1, 1}}})};
    b_.output("y", (y + input(to_dims(results))).apply("tanh"));
    EXPECT_EQ(method(), test.method);
    for (const float odd : {INFINITY, -INFINITY, NAN, -3e38F}) {
      for (int round = 0; round < 4; ++round) {
        const Tensor images = random_.floats(test.images);
        images.data<float>()[random_.integer(0, images.size() - 1)] = odd;
        EXPECT_TRUE(passes_keep_meaning(graph_, {images, random_.floats(results)}, 1e-4))
            << test.method << ' ' << odd;
      }
    }
  }
}

TEST_F(Extremes, PackingMakesSubnormalWeightsZero) {
  const Expr x = input({1, 4, 1, 4});
  const auto tiny = [&](const Shape& shape) { return constant(clone(f32({}, {1e-39}).broadcast_to(shape))); };
  const Tensor huge = random_.floats({1, 4, 1, 4}, 1e37, 2e37);
  const Tensor zeros = Tensor::zeros(DType::kFloat32, huge.shape());
  EXPECT_TRUE(identical(run(x.with("matmul", tiny({4, 4})), {huge}), zeros));
  EXPECT_TRUE(identical(run(x.with("conv", tiny({4, 4, 1, 1})), {huge}), zeros));
  const Expr recurrent{b_, b_.add("rnn", {x.reshape(Ints{4, 1, 4}), tiny({1, 4, 4}), tiny({1, 4, 4})})};
  EXPECT_TRUE(identical(run(recurrent.reshape(Ints{1, 4, 1, 4}), {huge}), zeros));
}

TEST_F(Extremes, ARangeToANegativeStopIsEmpty) {
  const Expr stop = input({Dim::named("n")}).size(0) - 5.0;
  const Expr length = Expr(b_, b_.add("range", {}, {{"stop", stop.fed()}})).size(0);
  EXPECT_EQ(to_ints(run(length, {iota({2})})), Ints{0});
  EXPECT_EQ(to_ints(run(length, {iota({7})})), Ints{2});
}

TEST_F(Extremes, AComputedSizeMayComeToZeroOrMinusOne) {
  const Expr x = input({Dim::named("boxes"), 3, Dim::named("points")});
  const auto reshaped = [&](const std::vector<Expr>& sizes) {
    return x.apply("neg").apply("reshape", {{"shape", concat(sizes).fed()}, {"zeroCopies", true}});
  };
  const Expr swapped = reshaped({x.size(0), x.size(2), x.size(1)}).sizes();
  EXPECT_EQ(to_ints(run(swapped, {iota({0, 3, 0})})), (Ints{0, 3, 3}));
  EXPECT_EQ(to_ints(run(swapped, {iota({2, 3, 4})})), (Ints{2, 4, 3}));
  EXPECT_EQ(run(reshaped({x.size(2), constant(i64({1}, {-1}))}), {iota({2, 3, 0})}).shape(), (Shape{2, 0}));
  EXPECT_EQ(to_ints(run(reshaped({x.size(2) - 2.0, x.size(1)}).sizes(), {iota({2, 3, 1})})), (Ints{2, 3}));
}

TEST_F(Extremes, OneBudgetServesEveryFoldOfALoad) {
  constexpr int64_t kBytes = 1 << 19;
  Expr sum = input({kBytes / 4});
  for (int i = 0; i < 6; ++i) sum = sum + constant(f32({}, {1.0 + i})).broadcast_to(Ints{kBytes / 4});
  b_.output("y", sum);
  const Graph folded = prepare_graph(graph_, {.threads = 1, .limits = {.folded_bytes = kBytes + kBytes / 2}});
  EXPECT_EQ(count_ops(folded, "broadcastTo"), 5);
}

}  // namespace
}  // namespace weft::testing
