// What becomes a pointwise program, an epilogue or a prologue, and what is then said of its nodes.
#include <cmath>

#include "graph/load.h"
#include "ops/core/registry.h"
#include "tests/support/expressions.h"
#include "tests/support/scratch_folder.h"

namespace weft::testing {
namespace {

class Pointwise : public Expressions {
 protected:
  Expr named(std::string_view name, std::string_view op, const std::vector<ValueId>& inputs) {
    builder_.set_origin(name);
    const Expr result = node(op, inputs);
    builder_.set_origin("other");
    return result;
  }

  /// One use of each op that takes an epilogue, in each of its methods, on batches of [channels, 9, 11].
  std::vector<std::pair<std::string, Expr>> kernels(int64_t channels) {
    const Expr images = input({2, channels, 9, 11}, {"batch"});
    const auto conv = [&](Expr x, int64_t size, int64_t groups) {
      return node("conv", {x, weights({channels, channels / groups, size, size}), weights({channels})},
                  {{"pads", Ints(4, size / 2)}, {"groups", groups}});
    };
    const Expr bytes = input(random_.tensor(DType::kUInt8, {2, channels, 9, 40}, 0, 255));
    const Expr levels{builder_, builder_.constant(random_.tensor(DType::kInt8, {40, 11}, -9, 9))};
    return {{"packedConv", conv(images, 1, 1)},
            {"packedConv", conv(images, 3, 1)},
            {"packedConv", conv(images, 3, channels)},
            {"depthwiseBlock", conv(conv(conv(images, 1, 1).apply("silu"), 3, channels).apply("tanh"), 1, 1)},
            {"overlapAdd", node("convTranspose",
                                {input({2, 3, 8, 10}), weights({3, channels, 2, 2}), weights({channels})})},
            {"linear", images.with("matmul", weights({11, 11}))},
            {"linearInteger", bytes.with("matmulInteger", levels).cast(DType::kFloat32) * 1e-3},
            {"matmul", images.with("matmul", input({11, 11}))},
            {"matmul", input({2, channels, 9, 11, 5}).with("matmul", input({5}))},
            {"gemm", node("gemm", {images, input({11, 11}), input({11})})},
            {"layerNorm", images.apply("layerNorm")},
            {"rmsNorm", images.apply("rmsNorm", {{"axis", 2}})}};
  }
};

TEST_F(Pointwise, FusesComparisonsCastsAndValuesThatAreUsedTwice) {
  const Expr x = input({3, 50, 7}, {"batch"});
  const Expr shifted = x - input({50, 1});
  const Expr counts = (shifted * shifted).cast(DType::kInt32);
  const Expr is_less = shifted.with("less", input({7}));
  const Expr y = where(is_less, shifted, counts.cast(DType::kFloat32));
  EXPECT_EQ(fused({y, counts}), "pointwise(sub square cast less cast where)");
}

TEST_F(Pointwise, RoundsAndOverflowsInPairsOfStepsAsInEach) {
  const Expr a = input(f32({3}, {3e38, 1 + 0x1p-12, 0.1}));
  const Expr b = input(f32({3}, {2, 1 - 0x1p-13, 0.3}));
  const Expr c = input(f32({3}, {-3e38, -1, 0.7}));
  for (const Expr inner : {a + b, a - b, a * b, a.apply("square")}) {
    for (const Expr y : {inner + c, c + inner, inner - c, c - inner, c * inner, inner / c, c / inner,
                         inner.apply("square"), inner.apply("relu"), inner.apply("abs")})
      EXPECT_TRUE(
          identical(run_graph(graph_of({y}), inputs_)[0], run_graph(graph_of({y}), inputs_, false)[0]))
          << kernels_of(optimized(graph_of({y})));
  }
}

TEST_F(Pointwise, FusesTheReadersOfOneValue) {
  const Expr x = input({300});
  EXPECT_EQ(fused({x.apply("sin"), x.apply("cos"), input({300}).apply("exp")}), "exp pointwise(sin cos)");
}

TEST_F(Pointwise, ComputesASmallerOperandOnce) {
  const Expr gain = (input({50, 1}) * 0.1).apply("exp");
  EXPECT_EQ(fused({input({50, 70}) * gain + 1.0}), "pointwise(mul exp) pointwise(mul add)");
}

TEST_F(Pointwise, MakesNoCycleRoundAnotherOp) {
  const Expr x = input({9, 70}).apply("sin") * 2.0;
  const Expr late = input({9, 70}).apply("cos");
  EXPECT_EQ(fused({(x + x.apply("softmax")) * late}), "pointwise(sin mul) softmax pointwise(cos add mul)");
}

TEST_F(Pointwise, GivesEachOutputItsOwnShape) {
  const Expr shared = input({1, 70}, {"one"}).apply("sin");
  EXPECT_EQ(fused({shared + input({3, 70}, {"three"}), shared, shared * input({4, 70}, {"four"})}),
            "pointwise(sin add mul)");
}

TEST_F(Pointwise, CutsARunThatIsTooLongOrTooWide) {
  Expr y = input({70});
  for (int i = 0; i < 100; ++i) y = (i < 30 ? y + input({70}) : y * 1.01).apply("sin");
  const std::string kernels = fused({y});
  EXPECT_EQ(count_ops(optimized(graph_of({y})), "pointwise"), 5) << kernels;
}

TEST_F(Pointwise, LeavesShapeArithmeticToThePlanner) {
  const Expr x = input({6, 4}, {"rows"});
  const Expr rows = ((x.size(0).cast(DType::kFloat32) * 0.5).apply("floor")).cast(DType::kInt64);
  EXPECT_EQ(count_ops(optimized(graph_of({x.reshape(concat({rows, ints({-1})}).fed())})), "pointwise"), 0);
}

TEST_F(Pointwise, NamesTheNodeWhoseDivisorIsZero) {
  const Expr a = input(random_.tensor(DType::kInt32, {100}, 1, 9));
  const Expr y = named("last", "neg", {named("culprit", "div", {a, named("first", "sub", {a, a})})});
  const Graph graph = graph_of({y});
  ASSERT_EQ(kernels_of(optimized(graph)), "pointwise(sub div neg)");
  try {
    run_graph(graph, inputs_);
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "node 'culprit' (div): integer division by zero: input 'b' holds a 0");
  }
}

TEST_F(Pointwise, NamesTheNodeWhoseShapesDoNotBroadcast) {
  const Expr y =
      named("last", "neg", {named("culprit", "add", {input({5}, {"a"}).apply("sin"), input({4}, {"b"})})});
  EXPECT_ERROR(run_graph(graph_of({y}), inputs_), "node 'culprit' (add)", "[5] and [4] do not broadcast");
}

TEST_F(Pointwise, IsTheEpilogueOfEveryProductConvolutionAndNorm) {
  for (const int64_t channels : {19, 32}) {
    for (const auto& [op, result] : kernels(channels)) {
      const Expr slopes = input({channels, 1, 1});
      const Expr bent = result.with("prelu", slopes);
      const Expr gated = bent * result.apply("softsign") + input({2, 1, 9, 11});
      const std::string found = fused({gated - input({2, channels, 9, 11})});
      EXPECT_EQ(found.substr(found.rfind(op), op.size()), op);
      EXPECT_TRUE(found.ends_with("(prelu softsign mul add sub)") &&
                  found.find("pointwise") == std::string::npos)
          << found;
    }
  }
}

TEST_F(Pointwise, TakesEveryFunctionOfOneValueIntoAnEpilogue) {
  const Expr product = input({7, 5}).with("matmul", weights({5, 21}));
  for (const OpDef* op : all_ops()) {
    if (op->element_loop == nullptr || op->inputs.size() > 1 || !op->attrs.empty() ||
        !op->types[kT].contains(DType::kFloat32))
      continue;
    const Expr y = (product.apply("sigmoid") + (op->name == "acosh" ? 1.5 : -0.5))
                       .apply("square")
                       .apply(op->name)
                       .cast(DType::kFloat32);
    EXPECT_TRUE(fused({y}).starts_with(str("linear(sigmoid add square ", op->name)));
  }
}

TEST_F(Pointwise, GivesTheSameWhereStepsShareALoop) {
  const Expr x = input(f32({4}, {-2, 0.5, NAN, 3}));
  const Expr z = x.with("complex", x + 1.0);
  EXPECT_EQ(fused({(x * 2.0 + 1.0).apply("relu")}), "pointwise(mul add relu)");
  EXPECT_EQ(fused({(x * 2.0 - 1.0).apply("relu")}), "pointwise(mul sub relu)");
  EXPECT_EQ(fused({x * 2.0 + 1.0}), "pointwise(mul add)");
  for (const Expr whole : {x, z}) {
    for (const char* part : {"real", "imag"})
      EXPECT_TRUE(fused({whole.apply(part).apply("square")}).ends_with(str(part, " square)")));
  }
}

TEST_F(Pointwise, KnowsHardSwishByItsParts) {
  const Expr x = input({50});
  const auto ramp = [&](double top) { return node("clip", {x + 3.0, x.scalar(0), x.scalar(top)}); };
  for (const Expr y : {x * ramp(6) / 6.0, x * (ramp(6) / 6.0), ramp(6) * x * (1.0 / 6)})
    EXPECT_EQ(fused({y}), "hardSwish");
  EXPECT_EQ(fused({x * ramp(5) / 6.0}), "pointwise(add clip mul div)");
}

TEST_F(Pointwise, SpellsSquaresAndFloorsAsOpsOfOneInput) {
  const Expr x = input(f32({4}, {-2, 0.5, NAN, 3}));
  EXPECT_EQ(fused({x * x}), "square");
  EXPECT_EQ(fused({x.with("pow", x.scalar(2))}), "square");
  EXPECT_EQ(fused({x.with("clip", x.scalar(0))}), "relu");
  EXPECT_EQ(fused({node("clip", {x, x.scalar(0), x.scalar(1)})}), "clip");
}

TEST_F(Pointwise, KeepsNansThroughTheClipInRegisters) {
  const Expr product = input(f32({2, 1}, {NAN, 1})).with("matmul", weights({1, 21}));
  EXPECT_EQ(fused({product.apply("relu")}), "linear(relu)");
  EXPECT_EQ(fused({node("clip", {product, kNoValue, product.scalar(0.1)})}), "linear(clip)");
  EXPECT_EQ(fused({node("clip", {product, product.scalar(NAN)})}), "linear(clip)");
}

TEST_F(Pointwise, EndsAnEpilogueWhereTwoValuesWouldLeaveIt) {
  const Expr active = input({7, 5}).with("matmul", weights({5, 21})).apply("tanh");
  const Expr first = active.apply("exp");
  EXPECT_EQ(fused({first, first * active}), "linear(tanh) pointwise(exp mul)");
}

TEST_F(Pointwise, RunsAnEpilogueApartIfItBroadcastsTheResult) {
  const Expr row = input({1, 5}, {"one"});
  const Expr tall = input({6, 21}, {"six"});
  EXPECT_EQ(fused({(row.with("matmul", weights({5, 21})) + tall).apply("tanh") * tall}), "linear+(tanh mul)");
  EXPECT_EQ(fused({input({1, 21}, {"one"}).apply("layerNorm") * tall}), "layerNorm(mul)");
}

TEST_F(Pointwise, IsThePrologueOfReductionsAlongAnyAxes) {
  for (const Shape& shape : {Shape{3, 5, 7}, Shape{2, 9001, 3}, Shape{130, 2, 600}, Shape{4, 0, 3}}) {
    const Expr x = input(scrambled(random_.floats(shape), random_));
    const Expr error = (input(shape) * x - input({shape[1], 1})).apply("abs");
    for (const Ints& axes : {Ints{0}, Ints{1}, Ints{2}, Ints{0, 2}, Ints{0, 1, 2}}) {
      EXPECT_EQ(fused({error.apply("reduceMean", {{"axes", axes}})}), "reduceMean(mul sub abs)");
      EXPECT_EQ(fused({x.with("less", error).apply("reduceMax", {{"axes", axes}})}),
                "reduceMax(mul sub abs less)");
    }
  }
}

TEST_F(Pointwise, LeavesOutOfAPrologueWhatOthersNeed) {
  const Expr centred = input({9, 70}) - input({70});
  EXPECT_EQ(fused({(centred * centred).apply("reduceSum"), centred}), "sub reduceSum(square)");
}

TEST_F(Pointwise, IsStoredInAPackedFile) {
  const Expr hidden =
      (input({7, 5}).with("matmul", weights({5, 21})).apply("elu", {{"alpha", 0.3}}) * weights({21}));
  const Expr y = node("clip", {hidden.apply("softmax") * 3.0, kNoValue, weights({1, 1})});
  const Graph graph = graph_of({y, y.cast(DType::kInt8), (hidden - 1.0).apply("reduceSum")});
  const Graph packed = optimized(graph);
  const ScratchFolder folder;
  save_graph(graph, folder / "packed.weft", &packed);
  const Graph read = load_graph(folder / "packed.weft", {.use_packed = true});
  EXPECT_EQ(kernels_of(read), kernels_of(packed));
  const std::vector<Tensor> expected = run_graph(graph, inputs_);
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(identical(run_graph(read, inputs_)[i], expected[i]));
}

}  // namespace
}  // namespace weft::testing
