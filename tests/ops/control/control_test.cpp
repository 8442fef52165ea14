#include "runtime/context.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

const ValueType kFlag(DType::kBool, {});
const ValueType kCount(DType::kInt64, {});
const ValueType kMatrix(DType::kFloat32, {Dim::unknown(), Dim::unknown()});

std::shared_ptr<const Graph> branch(std::string_view op, const Attributes& attrs = {}) {
  auto graph = std::make_shared<Graph>();
  GraphBuilder b(*graph);
  b.output("y", b.add(op, {b.input("x", kMatrix)}, attrs));
  return graph;
}

Graph choice(const Subgraphs& branches, std::optional<bool> fixed = {}) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input("x", kMatrix);
  const ValueId condition = fixed ? b.constant(Tensor::scalar(*fixed)) : b.input("condition", kFlag);
  b.output("y", b.add_multi("if", {condition, x}, {}, 1, branches)[0]);
  return graph;
}

// Transposes x in each iteration. Stacks the iteration's number, and x if `stack_x`.
Graph turning_loop(bool stack_x) {
  auto body = std::make_shared<Graph>();
  GraphBuilder inner(*body);
  const ValueId iteration = inner.input("i", kCount);
  inner.output("go", inner.input("go", kFlag));
  const ValueId x = inner.input("x", kMatrix);
  inner.output("next", inner.add("transpose", {x}));
  inner.output("stacked", stack_x ? x : iteration);

  Graph graph;
  GraphBuilder b(graph);
  const std::vector<ValueId> inputs = {b.input("trips", kCount), kNoValue, b.input("x", kMatrix)};
  const std::vector<ValueId> results = b.add_multi("loop", inputs, {{"carried", 1}}, 2, {body});
  b.output("last", results[0]);
  b.output("stacked", results[1]);
  return graph;
}

Tensor count(int64_t value) { return Tensor::scalar(value); }

TEST(If, TakesOneBranchAndMayChangeTheRank) {
  const Graph graph = choice({branch("transpose"), branch("reshape", {{"shape", -1}})});
  EXPECT_FALSE(graph.values[graph.outputs[0].value].type.ranked);
  EXPECT_TRUE(
      identical(run_graph(graph, {iota({2, 2}), Tensor::scalar(true)})[0], f32({2, 2}, {0, 2, 1, 3})));
  EXPECT_TRUE(identical(run_graph(graph, {iota({2, 2}), Tensor::scalar(false)})[0], iota({4})));
}

TEST(If, RefusesBranchesOfDifferentDtypes) {
  EXPECT_ERROR(choice({branch("identity"), branch("shapeOf")}), "output 0", "float32", "int64");
}

TEST(If, IsInlinedOnceItsConditionIsConstant) {
  for (const bool condition : {true, false}) {
    const Graph graph = choice({branch("transpose"), branch("identity")}, condition);
    EXPECT_EQ(count_ops(optimized(graph), "if"), 0);
    EXPECT_TRUE(identical(run_graph(graph, {iota({1, 3})})[0], condition ? iota({3, 1}) : iota({1, 3})));
  }
}

TEST(Loop, CarriesAndStacks) {
  const std::vector<Tensor> results = run_graph(turning_loop(false), {count(5), iota({2, 3})});
  EXPECT_TRUE(identical(results[0], f32({3, 2}, {0, 3, 1, 4, 2, 5})));
  EXPECT_TRUE(identical(results[1], i64({5}, {0, 1, 2, 3, 4})));
  EXPECT_TRUE(identical(run_graph(turning_loop(true), {count(3), iota({2, 2})})[1],
                        f32({3, 2, 2}, {0, 1, 2, 3, 0, 2, 1, 3, 0, 1, 2, 3})));
}

TEST(Loop, OfNoIterationsKeepsItsValuesAndTheRankOfItsStacks) {
  for (const int64_t trips : {0, -3}) {
    const std::vector<Tensor> results = run_graph(turning_loop(true), {count(trips), iota({2, 3})});
    EXPECT_TRUE(identical(results[0], iota({2, 3})));
    EXPECT_TRUE(identical(results[1], f32({0, 0, 0}, {})));
  }
}

TEST(Loop, RefusesToStackDifferentShapes) {
  EXPECT_ERROR(run_graph(turning_loop(true), {count(2), iota({2, 3})}), "[3, 2] in iteration 1", "[2, 3]");
}

TEST(Loop, WithoutEndMeetsTheDeadline) {
  Context context(Model::create(turning_loop(true), {.threads = 1}));
  context.set_input("trips", count(INT64_MAX));
  context.set_input("x", f32({0, 0}, {}));
  context.interrupt().set_timeout(0.02);
  EXPECT_ERROR(context.run(), "deadline");
}

TEST(Sequence, IsEditedWithoutChangingTheOriginal) {
  const Tensor two = evaluate("sequenceOf", {iota({2}), iota({1, 3})});
  const Tensor three = evaluate("sequenceInsert", {two, iota({})}, {{"position", -1}});
  EXPECT_TRUE(identical(evaluate("sequenceLength", {two}), count(2)));
  EXPECT_TRUE(identical(evaluate("sequenceAt", {three}, {{"position", 1}}), iota({})));
  EXPECT_TRUE(identical(evaluate("sequenceErase", {three}).items().back(), iota({})));
  EXPECT_ERROR(evaluate("sequenceAt", {two}, {{"position", 2}}), "position 2", "2 tensors");
  EXPECT_ERROR(evaluate("sequenceInsert", {two, iota({})}, {{"position", -3}}), "position -3");
  EXPECT_ERROR(evaluate("sequenceInsert", {two, count(1)}), "int64", "sequence of float32");
  EXPECT_ERROR(evaluate("sequenceErase", {Tensor::sequence(DType::kInt8, {})}), "0 tensors");
  EXPECT_ERROR(evaluate("sequenceLength", {iota({2})}), "expected a sequence");
}

TEST(Sequence, SplitsAndJoins) {
  Random random(1);
  const Tensor x = iota({2, 5});
  const Tensor parts = evaluate("sequenceSplit", {scrambled(x, random)}, {{"axis", -1}, {"size", 2}});
  ASSERT_EQ(parts.items().size(), 3U);
  EXPECT_TRUE(identical(parts.items()[2], f32({2, 1}, {4, 9})));
  EXPECT_TRUE(identical(evaluate("sequenceConcat", {parts}, {{"axis", 1}}), x));
  EXPECT_ERROR(evaluate("sequenceConcat", {parts}), "cannot join", "[2, 2]", "[2, 1]");

  const Tensor rows = evaluate("sequenceSplit", {x}, {{"keepDims", false}});
  EXPECT_TRUE(
      identical(evaluate("sequenceConcat", {rows}, {{"axis", -1}, {"newAxis", true}}), x.permuted({1, 0})));
  EXPECT_ERROR(evaluate("sequenceSplit", {x}, {{"sizes", Ints{3, -1}}}), "negative size -1");
  EXPECT_ERROR(evaluate("sequenceSplit", {x}, {{"size", 0}}), "positive");
}

TEST(Optional, HoldsAValueOrNothing) {
  const Tensor empty = evaluate("optionalOf", {}, {{"dtype", DType::kFloat32}});
  const Tensor full = evaluate("optionalOf", {iota({2})});
  EXPECT_TRUE(identical(evaluate("optionalHasValue", {empty}), Tensor::scalar(false)));
  EXPECT_TRUE(identical(evaluate("optionalHasValue", {full}), Tensor::scalar(true)));
  EXPECT_TRUE(identical(evaluate("optionalValue", {full}), iota({2})));
  EXPECT_ERROR(evaluate("optionalValue", {empty}), "empty");
}

}  // namespace
}  // namespace weft::testing
