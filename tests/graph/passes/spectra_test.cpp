#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

Tensor number(int64_t value) { return Tensor::scalar(value); }

// The spectrum of x, as "pairs" of shape [2, frames, 7, 2].
OnnxGraph with_stft(const Tensor& x) {
  OnnxGraph graph;
  graph.input("x", x).initializer("hop", number(5)).initializer("length", number(12));
  graph.initializer("one", i64({1}, {1})).initializer("end", i64({1}, {99}));
  return graph.node("STFT", {"x", "hop", "", "length"}, {"pairs"});
}

TEST(Spectra, ThePowerOfAnOnnxSpectrumIsOneOp) {
  const Tensor x = Random(1).floats({2, 61, 1});
  for (const int keep : {0, 1}) {
    OnnxGraph onnx = with_stft(x);
    onnx.initializer("axis", i64({1}, {-3}))
        .node("Slice", {"pairs", "one", "end", "axis"}, {"cut"})
        .node("Transpose", {"cut"}, {"turned"}, {{"perm", Ints{0, 2, 1, 3}}})
        .node("ReduceSumSquare", {"turned"}, {"y"}, {{"axes", Ints{3}}, {"keepdims", keep}});
    const Graph graph = onnx.output("y").read(17);
    EXPECT_EQ(kernels_of(optimized(graph)), "stft pointwise(real square imag square add)");
    EXPECT_TRUE(passes_keep_meaning(graph, {x}));
  }
}

TEST(Spectra, PairsThatAreSplitStayReal) {
  const Tensor x = Random(2).floats({2, 61, 1});
  std::array graphs{with_stft(x), with_stft(x), with_stft(x)};
  graphs[0].initializer("axis", i64({1}, {-1})).node("Slice", {"pairs", "one", "end", "axis"}, {"z"});
  graphs[1].node("Transpose", {"pairs"}, {"z"});
  graphs[2].node("Transpose", {"pairs"}, {"z"}, {{"perm", Ints{0, 1, 3, 2}}});
  for (OnnxGraph& onnx : graphs) {
    const Graph graph = onnx.node("ReduceSumSquare", {"z"}, {"y"}, {{"axes", Ints{-1}}}).output("y").read(17);
    EXPECT_EQ(count_ops(optimized(graph), "asReal"), 1);
    EXPECT_TRUE(passes_keep_meaning(graph, {x}));
  }
}

TEST(Spectra, TheSquareOfAMagnitudeTakesNoRoot) {
  for (const DType dtype : {DType::kComplex64, DType::kComplex128, DType::kFloat32}) {
    const Tensor x = Random(3).tensor(dtype, {3, 37});
    Graph graph;
    GraphBuilder b(graph);
    b.output("y", b.add("square", {b.add("abs", {b.input("x", ValueType::of(x))})}));
    EXPECT_EQ(kernels_of(optimized(graph)),
              dtype == DType::kFloat32 ? "pointwise(abs square)" : "pointwise(real square imag square add)");
    EXPECT_TRUE(passes_keep_meaning(graph, {x}));
  }
}

TEST(Spectra, ARoundTripThroughOnnxTransformsStaysComplex) {
  const Tensor x = Random(4).floats({3, 10, 1});
  OnnxGraph onnx;
  onnx.input("x", x).node("DFT", {"x"}, {"z"}, {{"onesided", 1}});
  const Graph graph = onnx.node("DFT", {"z"}, {"y"}, {{"onesided", 1}, {"inverse", 1}}).output("y").read(20);
  EXPECT_EQ(count_ops(optimized(graph), "asReal") + count_ops(optimized(graph), "asComplex"), 0);
  EXPECT_TRUE(close(run_graph(graph, {x})[0], x));
}

}  // namespace
}  // namespace weft::testing
