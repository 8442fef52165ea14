// What ONNX's own cases leave out: sizes known only at run time, and the random ops.
#include <cmath>

#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

TEST(OnnxSignal, DftTakesItsAxisAndItsPartsAtRunTime) {
  OnnxGraph onnx;
  onnx.input("x", ValueType(DType::kFloat32, {1, 2, Dim::unknown()}), {"", "", "parts"})
      .input("axis", i64({}, {0}));
  const Graph graph = onnx.node("DFT", {"x", "", "axis"}, {"y"}).output("y").read(20);
  EXPECT_TRUE(
      close(run_graph(graph, {f32({1, 2, 1}, {1, 2}), i64({}, {-2})})[0], f32({1, 2, 2}, {3, 0, -1, 0})));
  EXPECT_TRUE(close(run_graph(graph, {f32({1, 2, 2}, {1, 5, 2, 7}), i64({}, {1})})[0],
                    f32({1, 2, 2}, {3, 12, -1, -2})));
}

TEST(OnnxSignal, StftHalvesTheSpectrumOfAComplexSignalToo) {
  const Tensor x = f32({1, 4, 2}, {1, 0, 0, 1, -1, 0, 0, -1});
  OnnxGraph onnx;
  onnx.input("x", x).initializer("hop", i64({}, {1})).node("STFT", {"x", "hop"}, {"y"}).output("y");
  EXPECT_TRUE(close(run_graph(onnx.read(17), {x})[0], f32({1, 1, 3, 2}, {0, 0, 4, 0, 0, 0})));
}

Tensor run_node(std::string_view op, const Tensor& x, const std::vector<OnnxAttribute>& attributes) {
  OnnxGraph onnx;
  onnx.input("x", x).node(op, x.size() > 0 ? OnnxGraph::Names{"x"} : OnnxGraph::Names{}, {"y"}, attributes);
  return run_graph(onnx.output("y").read(), {x})[0];
}

TEST(OnnxRandom, AttributesReachTheNativeOps) {
  const Tensor none = f32({0}, {});
  const Tensor like = Tensor::zeros(DType::kFloat64, {2, 3});
  EXPECT_TRUE(identical(
      run_node("RandomNormal", none, {{"shape", Ints{5}}, {"mean", 2.0}, {"scale", 3.0}, {"seed", 4.0}}),
      evaluate("randomNormal", {}, {{"shape", Ints{5}}, {"mean", 2}, {"stddev", 3}, {"seed", 4}})));
  EXPECT_TRUE(
      identical(run_node("RandomUniformLike", like, {{"low", -2.0}, {"seed", 4.0}}),
                evaluate("randomUniform", {},
                         {{"shape", like.shape()}, {"dtype", like.dtype()}, {"low", -2}, {"seed", 4}})));
  EXPECT_FALSE(identical(run_node("RandomNormalLike", like, {{"seed", 0.25}}),
                         run_node("RandomNormalLike", like, {{"seed", 0.5}})));
}

TEST(OnnxRandom, CertainOutcomesAreCertain) {
  const Tensor p = f32({4}, {0, 1, 1, 0});
  EXPECT_TRUE(identical(run_node("Bernoulli", p, {}), p));
  EXPECT_TRUE(
      identical(run_node("Multinomial", f32({2, 2}, {0, -INFINITY, -INFINITY, 0}), {{"sample_size", 3}}),
                i32({2, 3}, {0, 0, 0, 1, 1, 1})));
}

}  // namespace
}  // namespace weft::testing
