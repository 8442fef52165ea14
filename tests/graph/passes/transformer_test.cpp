// Each fusion fires on the spellings that exporters use, holds back where it must, and keeps the results.
#include <cmath>
#include <limits>

#include "tests/support/expressions.h"

namespace weft::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Fusion : public Expressions {
 protected:
  Expr tokens(int64_t features) { return input({2, 7, features}, {"batch", "length"}); }
  Expr dense(Expr x, int64_t columns) {
    return weights({columns}) + x.with("matmul", weights({x.shape().back().value(), columns}));
  }
  Expr split_heads(Expr x, int64_t heads) {
    const Expr shape = concat({x.size(0), x.size(1), ints({heads, x.shape()[2].value() / heads})});
    return x.reshape(shape.fed());
  }

  bool fuses_to(std::string_view op, const std::vector<Expr>& outputs) {
    return fused(outputs).find(op) != std::string::npos;
  }
};

Expr mean(Expr x, const Ints& axes) { return x.apply("reduceMean", {{"axes", axes}, {"keepDims", true}}); }
Expr power(Expr x, double exponent) { return x.with("pow", x.scalar(exponent)); }

TEST_F(Fusion, FindsGeluHoweverItsFactorsAreGrouped) {
  const Expr x = tokens(9);
  const Expr erf = (x / std::sqrt(2.0)).apply("erf");
  EXPECT_EQ(fused({x * (erf + 1.0) * 0.5}), "gelu");
  EXPECT_EQ(fused({0.5 * x * (1.0 + erf)}), "gelu");
  EXPECT_EQ(fused({(1.0 + (x * std::sqrt(0.5)).apply("erf")) / 2.0 * x}), "gelu");
  EXPECT_EQ(fused({x * 0.5 * (((x + power(x, 3) * 0.044715) * 0.7978845608).apply("tanh") + 1.0)}), "gelu");
  EXPECT_EQ(fused({0.5 * x * (1.0 + (x * 0.7978845608 * (1.0 + 0.044715 * x * x)).apply("tanh"))}), "gelu");
}

TEST_F(Fusion, LeavesWhatOnlyLooksLikeGelu) {
  const Expr x = tokens(9);
  EXPECT_FALSE(fuses_to("gelu", {x * ((x / 1.41).apply("erf") + 1.0) * 0.5}));
  EXPECT_FALSE(fuses_to("gelu", {x * ((x / std::sqrt(2.0)).apply("erf") + 1.1) * 0.5}));
  EXPECT_FALSE(fuses_to("gelu", {tokens(9) * ((x / std::sqrt(2.0)).apply("erf") + 1.0) * 0.5}));
  const Expr wide_half{builder_, builder_.constant(f32({1, 1, 1, 1}, {0.5}))};
  EXPECT_FALSE(fuses_to("gelu", {x * ((x / std::sqrt(2.0)).apply("erf") + 1.0) * wide_half}));
}

TEST_F(Fusion, FindsNorms) {
  const Expr x = tokens(11);
  const Expr centred = x - mean(x, {-1});
  const Expr deviation = (mean(power(centred, 2), {2}) + 1e-3).apply("sqrt");
  EXPECT_EQ(fused({centred / deviation * weights({11}) + weights({11})}), "layerNorm");
  EXPECT_EQ(fused({weights({11}) * (x * (1.0 / (mean(x * x, {-1}) + 1e-6).apply("sqrt")))}), "rmsNorm");
  EXPECT_EQ(fused({x * (mean(x.apply("square"), {1, 2}) + 1e-6).apply("rsqrt")}), "rmsNorm");
  EXPECT_EQ(fused({(centred / deviation + weights({11})) * weights({11})}), "layerNorm(mul)");
}

TEST_F(Fusion, LeavesNormsOverOtherAxesAndScalesThatBroadcast) {
  const Expr x = tokens(7);
  EXPECT_FALSE(fuses_to("Norm", {x / (mean(x * x, {1}) + 1e-3).apply("sqrt")}));
  const Expr centred = x - mean(x, {1, 2});
  EXPECT_FALSE(fuses_to("layerNorm", {centred / (mean(centred * centred, {2}) + 1e-3).apply("sqrt")}));
  EXPECT_EQ(fused({x.apply("layerNorm") * weights({3, 1, 1, 7})}), "layerNorm mul");
}

TEST_F(Fusion, TurnsAnEncoderLayerIntoFiveKernels) {
  const Expr x = tokens(20);
  const Expr mask = input({2, 1, 1, 7}, {"batch", "", "", "length"});
  const Expr q = split_heads(dense(x, 20) * 0.5, 4).transpose({0, 2, 1, 3});
  const Expr k = split_heads(dense(x, 20), 4).transpose({0, 2, 3, 1});
  const Expr v = split_heads(dense(x, 20), 4).transpose({0, 2, 1, 3});
  const Expr heads = (q.with("matmul", k) / 3.0 + mask).apply("softmax", {{"axis", 3}}).with("matmul", v);
  const Expr by_token = heads.transpose({0, 2, 1, 3});
  const Expr joined = by_token.reshape(concat({by_token.sizes(0, 2), ints({20})}).fed());
  const Expr y = dense((dense(joined, 20) + x).apply("layerNorm"), 33).apply("gelu");
  EXPECT_EQ(fused({y}), "linear attention linear+ layerNorm linear(gelu)");
  EXPECT_EQ(copied_bytes(graph_of({y}), inputs_), 0);
}

TEST_F(Fusion, SharesTheHeadsThatExportersRepeat) {
  const Expr q = input({2, 6, 1, 4}, {"batch", "", "new"});
  const Expr cache = input({2, 2, 9, 4}, {"batch", "", "past"});
  const auto repeated = [&](Expr x, int axis, int place, bool tiles) {
    Ints counts(5, 1);
    counts[place] = 3;
    const Expr once = x.unsqueeze(Ints{place});
    const Expr shape = concat({x.sizes(0, axis), ints({6}), x.sizes(axis + 1)});
    return (tiles ? once.apply("tile", {{"repeats", counts}}) : once.broadcast_to(counts))
        .reshape(shape.fed());
  };
  const auto copied = [&](Expr keys, Expr values) {
    const Expr y = q.with("matmul", keys).apply("softmax").with("matmul", values);
    fused({y});
    return copied_bytes(graph_of({y}), inputs_);
  };
  const Expr heads = repeated(cache, 1, 2, false);
  EXPECT_EQ(copied(heads.transpose({0, 1, 3, 2}), heads), 0);
  const Expr matrices = heads.reshape(concat({ints({-1}), heads.sizes(2)}).fed()).transpose({0, 2, 1});
  const Expr turned = concat({heads.sizes(0, 2), heads.size(3), heads.size(2)});
  EXPECT_EQ(copied(matrices.reshape(turned.fed()), repeated(cache, 1, 2, true)), 0);
  const Expr by_token = repeated(input({2, 9, 2, 4}, {"batch", "past"}), 2, 3, false);
  EXPECT_EQ(copied(by_token.transpose({0, 2, 3, 1}), by_token.transpose({0, 2, 1, 3})), 0);
  EXPECT_EQ(fused({node("attention", {q, heads, repeated(cache, 1, 2, true)})}), "attention");
  // These heads take turns, so they are no groups.
  const Expr in_turns = repeated(cache, 1, 1, false);
  EXPECT_GT(copied(in_turns.transpose({0, 1, 3, 2}), in_turns), 0);
}

TEST_F(Fusion, KeepsWhatAttentionGivesForAFullyMaskedRow) {
  const Expr mask = input(f32({3, 2}, {0, -kInfinity, -kInfinity, -kInfinity, 0, 0}));
  const Expr weights = ((input({2, 3, 4}) * 0.6).with("matmul", input({4, 2}) * 0.6) + mask).apply("softmax");
  const Expr v = input({1, 2, 5});
  EXPECT_EQ(fused({weights.with("matmul", v)}), "attention");
  EXPECT_EQ(fused({where(weights.apply("isNan"), weights.scalar(0), weights).with("matmul", v)}),
            "attention");
}

TEST_F(Fusion, LetsAMaskBroadcastTheScores) {
  const Expr scores = input({1, 1, 4}, {"a", "b"}).with("matmul", input({1, 4, 1}, {"c", "", "d"}));
  EXPECT_EQ(fused({(input({3, 2, 5, 6}) + scores).apply("softmax").with("matmul", input({6, 3}))}),
            "attention");
}

TEST_F(Fusion, LeavesAttentionWhoseWeightsAreWantedOrRunAlongAnotherAxis) {
  const Expr x = input({2, 5, 5});
  const Expr weights = x.with("matmul", x).apply("softmax");
  EXPECT_FALSE(fuses_to("attention", {weights.with("matmul", x), weights}));
  EXPECT_FALSE(
      fuses_to("attention", {x.with("matmul", x).apply("softmax", {{"axis", 1}}).with("matmul", x)}));
}

TEST_F(Fusion, PacksGemmWithAnyCoefficients) {
  const Expr x = input({5, 9});
  const auto gemm = [&](Expr c, double beta) {
    const Attributes attrs{{"alpha", 0.5}, {"beta", beta}, {"transB", "T"}};
    return Expr(builder_, builder_.add("gemm", {x, weights({21, 9}), c}, attrs));
  };
  EXPECT_EQ(fused({(gemm(weights({1, 21}), 2) * 3.0 + 1.0).apply("relu")}), "linear(relu)");
  EXPECT_EQ(fused({gemm(weights({5, 1}), 1).apply("tanh")}), "linear(add tanh)");
  EXPECT_EQ(fused({gemm(input(f32({}, {kInfinity})), 0)}), "linear");
  EXPECT_EQ(fused({gemm(input({5, 21}), 2)}), "gemm");
}

TEST_F(Fusion, ReachesPastTheReshapesAroundAGemm) {
  const Expr x = tokens(6);
  const Expr flat{builder_, builder_.add("gemm", {x.reshape(Ints{-1, 6}), weights({6, 6}), weights({6})})};
  EXPECT_EQ(fused({flat.reshape(x.sizes().fed()) + x}), "linear+");
}

TEST_F(Fusion, ReachesPastAReshapeWithoutTheAddendThatAGemmIgnores) {
  const Expr flat{builder_,
                  builder_.add("gemm", {input({6, 5}), weights({5, 4}), input({6, 4})}, {{"beta", 0.0}})};
  EXPECT_EQ(fused({flat.reshape(Ints{2, 3, 4}).apply("relu")}), "linear(relu)");
}

TEST_F(Fusion, LeavesAReshapeThatMayCopyTheColumnsOfAProduct) {
  const Expr x = input({8, 5});
  for (const Expr leading : {ints({2, 0}), input(i64({2}, {2, 0}))}) {
    const Attributes attrs{{"shape", concat({leading, ints({4})}).fed()}, {"zeroCopies", true}};
    EXPECT_EQ(fused({x.with("matmul", weights({5, 4})).apply("reshape", attrs)}), "linear");
  }
}

TEST_F(Fusion, AddsAResidualThatBroadcastsEitherWay) {
  EXPECT_EQ(fused({dense(tokens(6), 10) + input({7, 1})}), "linear(add)");
  EXPECT_EQ(fused({dense(input({1, 1, 6}, {"a", "b"}), 10) + tokens(10)}), "linear+");
  EXPECT_EQ(fused({dense(tokens(6), 10) + input({1, 1, 10}, {"c", "d"})}), "linear+");
  EXPECT_EQ(fused({dense(input({6}), 10) + weights({1, 1, 10})}), "linear+");
  EXPECT_EQ(fused({dense(tokens(6), 10) + dense(tokens(3), 10)}), "linear linear+");
}

TEST_F(Fusion, KeepsAProductThatIsAlsoAnOutput) {
  const Expr product = dense(tokens(6), 10);
  EXPECT_EQ(fused({product.apply("relu"), product}), "linear relu");
}

TEST_F(Fusion, PacksSharedWeightsOnce) {
  const Expr shared = weights({8, 8});
  builder_.output("y", tokens(8).with("matmul", shared).apply("tanh").with("matmul", shared));
  const Graph result = optimized(graph_);
  ASSERT_EQ(result.nodes.size(), 2);
  EXPECT_EQ(result.nodes[0].input(1), result.nodes[1].input(1));
}

TEST_F(Fusion, SeesPastAShapeThatIsReadFromTheMiddleOfAChain) {
  const Expr x = tokens(8);
  const Expr gate = x.apply("sigmoid");
  const Expr rows = (x * gate).reshape(concat({gate.size(0), ints({-1})}).fed());
  EXPECT_TRUE(fuses_to("silu", {rows}));
}

TEST_F(Fusion, KeepsAReshapeAfterAGemmThatItCannotPass) {
  const Expr y = input({6, 9}).with("matmul", weights({9, 8}));
  fused({y.reshape(Ints{2, 6, 4}).apply("relu")});
  const Expr sum = node("gemm", {input({6, 9}), weights({9, 8}), input({6, 8})});
  fused({sum.reshape(Ints{2, 3, 8}).apply("relu")});
}

TEST_F(Fusion, LeavesAttentionWhoseScaleIsNoFloat) {
  const Expr q = input({2, 5, 4});
  const Expr scores = (q * 1e-25).with("matmul", input({2, 4, 5}) * 1e-25);
  EXPECT_FALSE(fuses_to("attention", {scores.apply("softmax").with("matmul", q)}));
}

TEST_F(Fusion, LeavesAGeluWhoseArgumentHasAnotherOp) {
  const Expr x = tokens(9);
  const Expr inner = x.with("max", power(x, 3) * 0.044715) * 0.7978845608;
  EXPECT_FALSE(fuses_to("gelu", {x * 0.5 * (inner.apply("tanh") + 1.0)}));
}

TEST_F(Fusion, KeepsTheIndicesOfAPoolBetweenConvolutions) {
  const Expr x = node("conv", {input({1, 16, 6, 6}), weights({16, 16, 1, 1})});
  const auto pooled = builder_.add_multi("maxPool", {x}, {{"kernel", Ints{2, 2}}}, 2);
  fused({Expr(builder_, pooled[0]), Expr(builder_, pooled[1])});
}

}  // namespace
}  // namespace weft::testing
