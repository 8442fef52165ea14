// What ONNX's own cases leave out, among the elementwise ops, reductions and quantised products.
#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

Tensor run_node(std::string_view op, int64_t opset, const std::vector<Tensor>& inputs,
                const std::vector<OnnxAttribute>& attributes = {}) {
  OnnxGraph::Names names = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
  names.resize(inputs.size());
  OnnxGraph graph;
  for (size_t i = 0; i < inputs.size(); ++i) graph.input(names[i], inputs[i]);
  return run_graph(graph.node(op, names, {"y"}, attributes).output("y").read(opset), inputs)[0];
}

Tensor u8(const Shape& shape, const Floats& values) { return from_floats(DType::kUInt8, shape, values); }

TEST(OnnxArithmetic, FollowsTheOldBroadcastAxis) {
  const std::vector<Tensor> inputs = {iota({2, 2}), f32({2}, {10, 20})};
  EXPECT_TRUE(
      identical(run_node("Add", 6, inputs, {{"broadcast", 1}, {"axis", 0}}), f32({2, 2}, {10, 11, 22, 23})));
  EXPECT_TRUE(identical(run_node("Add", 6, inputs, {{"broadcast", 1}}), f32({2, 2}, {10, 21, 12, 23})));
}

TEST(OnnxArithmetic, RaisesToAnExponentOfAnotherDtype) {
  EXPECT_TRUE(identical(run_node("Pow", 15, {f32({1}, {-1}), i64({1}, {16777217})}), f32({1}, {-1})));
  EXPECT_TRUE(
      identical(run_node("Pow", 15, {i64({1}, {3}), i32({1}, {39})}), i64({1}, {4052555153018976267})));
  EXPECT_TRUE(identical(run_node("Pow", 15, {i32({1}, {17}), f32({1}, {0.5})}), i32({1}, {4})));
}

TEST(OnnxArithmetic, KeepsHalvesFromOverflowingOnTheWay) {
  const Tensor x = from_floats(DType::kFloat16, {2}, {30000, 40000});
  EXPECT_TRUE(identical(run_node("Mean", 13, {x, x}), x));
  EXPECT_TRUE(close(run_node("ReduceL2", 18, {x}), from_floats(DType::kFloat16, {1}, {50000}), 1e-3));
}

TEST(OnnxReductions, ReadAnEmptyListOfAxesAtRunTime) {
  for (const int noop : {0, 1}) {
    OnnxGraph onnx;
    onnx.input("x", iota({2, 2})).input("axes", ValueType(DType::kInt64, {Dim::unknown()}), {"count"});
    const Graph graph =
        onnx.node("ReduceSum", {"x", "axes"}, {"y"}, {{"noop_with_empty_axes", noop}}).output("y").read(18);
    EXPECT_TRUE(identical(run_graph(graph, {iota({2, 2}), i64({0}, {})})[0],
                          noop == 1 ? iota({2, 2}) : f32({1, 1}, {6})));
    EXPECT_TRUE(identical(run_graph(graph, {iota({2, 2}), i64({1}, {-1})})[0], f32({2, 1}, {1, 5})));
  }
}

TEST(OnnxQuantized, ReadsAVectorOfZeroPointsAsOneForEachRow) {
  const std::vector<Tensor> inputs = {u8({2, 2}, {5, 6, 7, 8}), u8({2, 1}, {1, 10}), u8({2}, {5, 6})};
  EXPECT_TRUE(identical(run_node("MatMulInteger", 10, inputs), i32({2, 1}, {10, 21})));
}

TEST(OnnxQuantized, ConvolvesWithABiasAndAScaleForEachChannel) {
  const Tensor y =
      run_node("QLinearConv", 10,
               {u8({1, 1, 2}, {3, 5}), f32({}, {0.5}), u8({}, {1}), u8({2, 1, 1}, {4, 9}), f32({2}, {1, 4}),
                u8({2}, {1, 10}), f32({}, {0.5}), u8({}, {100}), i32({2}, {10, -1})});
  EXPECT_TRUE(identical(y, u8({1, 2, 2}, {116, 122, 88, 80})));
}

}  // namespace
}  // namespace weft::testing
