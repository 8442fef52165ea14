#include "graph/rebuild.h"
#include "runtime/model.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

class GenericPasses : public ::testing::Test {
 protected:
  ValueId free_input(const std::vector<std::string>& names, Dim last) {
    Dims dims = Dims::filled(static_cast<int64_t>(names.size()), Dim::unknown());
    dims.push_back(last);
    return b.input({.name = "x", .dim_names = names}, {DType::kFloat32, dims});
  }

  Graph graph;
  GraphBuilder b{graph};
};

TEST_F(GenericPasses, FoldConstantsAndDropDeadNodes) {
  const ValueId x = free_input({"n"}, 2);
  b.add("exp", {x});
  b.output("y", b.add("add", {x, b.add("neg", {b.add("square", {b.constant(f32({2}, {2, 3}))})})}));
  EXPECT_EQ(optimized(graph).nodes.size(), 1U);
  EXPECT_TRUE(identical(run_graph(graph, {f32({1, 2}, {1, 1})})[0], f32({1, 2}, {-3, -8})));
}

TEST_F(GenericPasses, FoldingKeepsToItsLimitAndLeavesFailuresToTheRun) {
  b.output("huge", b.add("broadcastTo", {b.scalar(DType::kFloat32, 1)}, {{"shape", Ints{1 << 20, 1 << 20}}}));
  b.output("small", b.add("broadcastTo", {b.scalar(DType::kFloat32, 1)}, {{"shape", 1000}}));
  b.output("wrong", b.add("gather", {b.constant(iota({3})), b.ints({7})}));
  EXPECT_EQ(count_ops(optimized(graph), "broadcastTo"), 1);
  EXPECT_EQ(count_ops(optimized(graph), "gather"), 1);
  EXPECT_EQ(count_ops(prepare_graph(graph, {.limits = {.folded_bytes = 100}}), "broadcastTo"), 2);
}

TEST_F(GenericPasses, FoldingKeepsToItsLimitWhereOnlyTheResultShowsItsSize) {
  b.output("places", b.add("nonZero", {b.constant(from_floats(DType::kBool, {10, 10}, Floats(100, 1)))}));
  EXPECT_EQ(count_ops(optimized(graph), "nonZero"), 0);
  EXPECT_EQ(count_ops(prepare_graph(graph, {.limits = {.folded_bytes = 1000}}), "nonZero"), 1);
}

TEST_F(GenericPasses, FoldingLeavesLongArithmeticToTheRunAndItsDeadline) {
  const auto convolved = [&](int64_t side) {
    const auto zeros = [&](int64_t size) {
      return b.constant(Tensor::zeros(DType::kFloat64, {1, 1, size, size}));
    };
    return b.add("conv", {zeros(2 * side), zeros(side)});
  };
  b.output("quick", convolved(4));
  b.output("slow", convolved(1000));
  EXPECT_EQ(count_ops(optimized(graph), "conv"), 1);
}

TEST_F(GenericPasses, MergeDuplicatesButNotRandomNodes) {
  const ValueId x = free_input({"n"}, 2);
  const auto shifted = [&](double by) { return b.add("sub", {x, b.scalar(DType::kFloat32, by)}); };
  const auto noise = [&] { return b.add("randomUniform", {}, {{"shape", 2}}); };
  b.output("y", b.add("flatten", {shifted(1), shifted(1), shifted(2), noise(), noise()}));
  EXPECT_NE(kernels_of(optimized(graph)).find("pointwise(sub sub)"), std::string::npos);
  EXPECT_EQ(count_ops(optimized(graph), "randomUniform"), 2);
  EXPECT_TRUE(passes_keep_meaning(graph, {iota({3, 2})}));
}

TEST_F(GenericPasses, MergeTransposesAndKeepLossyCasts) {
  const ValueId x = b.input("x", {DType::kFloat32, {2, 3, 4}});
  const ValueId turned =
      b.add("transpose", {b.add("transpose", {x}, {{"perm", Ints{1, 2, 0}}})}, {{"perm", Ints{0, 2, 1}}});
  b.output("y", b.cast(b.cast(turned, DType::kInt32), DType::kFloat32));
  EXPECT_EQ(count_ops(optimized(graph), "transpose"), 1);
  EXPECT_TRUE(passes_keep_meaning(graph, {Random(1).floats({2, 3, 4}, -9, 9)}));
}

TEST_F(GenericPasses, ComputedShapesKeepTheirNamesAndLeaveNoArithmetic) {
  const ValueId x = free_input({"batch", "length"}, 6);
  const ValueId leading = b.add("gather", {b.add("shapeOf", {x}), b.ints({0, 1})});
  const ValueId y =
      b.add("reshape", {x}, {{"shape", Fed{b.add("concat", {leading, b.ints({-1, 3})}, {{"axis", 0}})}}});
  b.output("y", y);
  EXPECT_TRUE(b.shape(y) == (Dims{Dim::named("batch"), Dim::named("length"), 2, 3}));
  EXPECT_EQ(optimized(graph).nodes.size(), 1U);
  EXPECT_TRUE(identical(run_graph(graph, {iota({2, 5, 6})})[0], iota({2, 5, 2, 3})));
}

TEST_F(GenericPasses, AReversingSliceIsNoIdentity) {
  const ValueId x = b.input("x", {DType::kFloat32, {3}});
  b.output("y", b.add("slice", {x}, {{"starts", -1}, {"ends", INT64_MIN}, {"steps", -1}}));
  EXPECT_TRUE(identical(run_graph(graph, {iota({3})})[0], f32({3}, {2, 1, 0})));
}

TEST_F(GenericPasses, FusedNodesRememberTheOriginalNames) {
  const ValueId x = b.input("x", {DType::kFloat32, {1, 4, 5, 5}});
  b.set_origin("first");
  const ValueId features = b.add("conv", {x, b.constant(iota({4, 4, 1, 1}))});
  b.set_origin("second");
  b.output("y", b.add("relu", {features}));
  std::vector<std::string> names;
  for (const Node& node : optimized(graph).nodes) {
    if (node.op->view != nullptr) continue;
    names.push_back(node.name);
    names.insert(names.end(), node.fused_from.begin(), node.fused_from.end());
  }
  EXPECT_EQ(count_ops(optimized(graph), "relu"), 0);
  for (const char* name : {"first", "second"})
    EXPECT_NE(std::find(names.begin(), names.end(), name), names.end()) << name;
}

TEST_F(GenericPasses, FetchingDropsWhatIsNotNeeded) {
  const ValueId hidden = b.add("neg", {free_input({"n"}, 2)});
  b.set_name(hidden, "hidden");
  b.output("y", b.add("add", {hidden, b.input("label", {DType::kFloat32, {}})}));
  EXPECT_ERROR(select_outputs(graph, std::vector<std::string>{"hiden"}), "did you mean 'hidden'");
  select_outputs(graph, std::vector<std::string>{"hidden"});
  EXPECT_EQ(graph.inputs.size(), 1U);
  EXPECT_TRUE(identical(run_graph(graph, {f32({1, 2}, {1, 2})})[0], f32({1, 2}, {-1, -2})));
}

}  // namespace
}  // namespace weft::testing
