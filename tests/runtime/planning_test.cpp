// Where the planner puts results, and how it finds their sizes.
#include "ops/core/op.h"
#include "ops/core/registry.h"
#include "runtime/context.h"
#include "runtime/plan/sizes.h"
#include "tests/support/expressions.h"

namespace weft::testing {
namespace {

class Planning : public Expressions {
 protected:
  Expr join(const std::vector<ValueId>& parts, int axis) { return node("concat", parts, {{"axis", axis}}); }

  /// The floats that steps only move, once the outputs are checked against ops that run one by one.
  int64_t moved(const std::vector<Expr>& outputs) {
    const Graph graph = graph_of(outputs);
    std::vector<Tensor> values;
    for (const Value& value : graph.values) values.push_back(value.constant);
    for (size_t i = 0; i < inputs_.size(); ++i) values[graph.inputs[i].value] = inputs_[i];
    for (const Node& step : graph.nodes) {
      std::vector<Tensor> operands;
      for (const ValueId input : step.inputs) operands.push_back(values[input]);
      values[step.output()] = evaluate(step.op->name, operands, step.attrs);
    }
    for (const int threads : {1, 3}) {
      const std::vector<Tensor> actual = run_graph(graph, inputs_, true, threads);
      for (size_t i = 0; i < outputs.size(); ++i) EXPECT_TRUE(close(actual[i], values[outputs[i]]));
    }
    return copied_bytes(graph, inputs_) / int64_t{sizeof(float)};
  }
};

TEST_F(Planning, WritesThePartsOfAConcatToTheirPlaces) {
  const Expr x = input({4, 30, 7}, {"batch"});
  for (const int axis : {0, 1, 2}) {
    const Expr product = x.with("matmul", weights({7, 7})).apply("gelu") * x;
    // A product writes only rows that are evenly spaced.
    EXPECT_EQ(moved({join({x.apply("sin"), product, x * x + 1.0}, axis).apply("softmax")}),
              axis == 1 ? 840 : 0);
  }
}

TEST_F(Planning, GivesAnyKernelAPlaceThatIsDense) {
  const Expr x = input({6, 70});
  EXPECT_EQ(moved({join({x.apply("softmax"), x.apply("cumSum")}, 0)}), 0);
  EXPECT_EQ(moved({join({x.apply("softmax"), x.apply("sin")}, 1)}), 420);
}

TEST_F(Planning, WritesThroughViewsAndTransposes) {
  const Expr x = input({6, 5, 70});
  const Expr y = x.apply("sin") + 1.0;
  EXPECT_EQ(moved({y.transpose({2, 0, 1})}), 0);
  EXPECT_EQ(moved({y.transpose({1, 0, 2}).apply("softmax")}), 0);
  const auto layer = [](Expr part) { return part.apply("unsqueeze", {{"axes", Ints{3}}}); };
  EXPECT_EQ(moved({join({layer(y), layer(x.apply("cos"))}, 3)}), 0);
}

TEST_F(Planning, CopiesAPartThatIsNeededElsewhereAsItIs) {
  const Expr x = input({6, 70});
  const Expr y = x.apply("sin");
  EXPECT_EQ(moved({join({y, x}, 1), y}), 840);
  EXPECT_EQ(moved({join({y, x}, 1), y.apply("softmax")}), 840);
  EXPECT_EQ(moved({join({y, x}, 1), y.reshape(Ints{420}).apply("reduceMax")}), 840);
  // A reduction reads any strides.
  const Expr reversed =
      y.apply("slice", {{"starts", Ints{4, 60}}, {"ends", Ints{0, 3}}, {"steps", Ints{-1, -7}}});
  EXPECT_EQ(moved({join({y, x}, 1), reversed.apply("reduceSum", {{"axes", Ints{0}}})}), 420);
  moved({join({y, y, y.apply("slice", {{"starts", Ints{0, 5}}, {"ends", Ints{6, 9}}})}, 1)});
}

TEST_F(Planning, WritesEachPartOfAChainOfConcatsOnce) {
  std::vector<ValueId> parts{input({9, 8}).apply("sin")};
  for (int layer = 0; layer < 4; ++layer) {
    const Expr all = join(parts, 1);
    parts.push_back((all * 0.5).apply("relu").with("matmul", weights({all.shape()[1].value(), 8})));
  }
  EXPECT_EQ(moved({join(parts, 1)}), 0);
}

TEST_F(Planning, SharesNoMemoryBetweenBranchesThatFillOneConcat) {
  const Expr x = input({300, 64});
  std::vector<ValueId> branches;
  for (int branch = 0; branch < 3; ++branch)
    branches.push_back(x.with("matmul", weights({64, 8})).apply("softmax").with("matmul", weights({8, 64})));
  const Expr joined = join(branches, 1).apply("softmax");
  EXPECT_EQ(moved({join({joined.apply("sin"), joined.apply("layerNorm").apply("softmax").apply("cos")}, 1)}),
            0);
}

int inferences = 0;  // NOLINT(*-non-const-global-variables): a shape function has no other way to tell

const OpDef& counted_op() {
  OpDef def{.name = "countedCopy"};
  OpBuilder(def)
      .input("x", DType::kFloat32)
      .output("y", DType::kFloat32)
      .shape([](ShapeContext& c) {
        ++inferences;
        require(c.shape()[0] != 13, "x is unlucky");
        return c.shape();
      })
      .cpu([](KernelContext& c) { copy_elements(c.input(), c.output()); });
  return register_op(std::move(def));
}

TEST_F(Planning, ChecksOneOfEachKindOfNodeAndEvaluatesTheRest) {
  const std::string& op = counted_op().name;
  Expr joined = join({input({3}, {"past"}), input({2}, {"new"})}, 0);
  Expr fixed = input({4});
  for (int layer = 0; layer < 10; ++layer) {
    joined = joined.apply(op);
    fixed = fixed.apply(op);
  }
  Context context(Model::create(graph_of({joined, fixed, joined.size(0) * ints({2})})));
  context.set_input(2, inputs_[2]);
  for (const int64_t past : {3, 0, 70}) {
    inferences = 0;
    context.set_input(0, iota({past}));
    context.set_input(1, inputs_[1]);
    context.run();
    EXPECT_EQ(inferences, 1);
    EXPECT_EQ(context.output(0).shape(), Shape{past + 2});
    EXPECT_TRUE(identical(context.output(2), i64({1}, {2 * (past + 2)})));
  }
  context.set_input(0, iota({11}));
  EXPECT_ERROR(context.run(), "x is unlucky");
}

TEST(Sizes, AreEvaluatedUntilARunContradictsThem) {
  const Dim past = Dim::named("past");
  const Dim added = Dim::named("new");
  const ValueType joined(DType::kFloat32, {(past + added) / 2, 3});
  Sizes sizes;
  sizes.learn({DType::kFloat32, {past}}, {7});
  EXPECT_FALSE(sizes.shape_of(joined));
  sizes.learn({DType::kFloat32, {added}}, {2});
  EXPECT_EQ(sizes.shape_of(joined), (Shape{4, 3}));
  sizes.learn({DType::kFloat32, {past}}, {8});
  EXPECT_FALSE(sizes.shape_of(joined));
}

}  // namespace
}  // namespace weft::testing
