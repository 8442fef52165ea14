// Nodes that are wrong in one way each. The message says which.

#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

OnnxGraph taking(const Shape& shape) { return OnnxGraph().input("x", iota(shape)); }

Graph read_with_domains(OnnxGraph& graph, int64_t opset = 21) {
  Message model = graph.output("y").model(opset);
  return OnnxGraph::read(model.add(8, Message().add(1, "com.microsoft").add(2, 1))
                             .add(8, Message().add(1, "ai.onnx.ml").add(2, 3)));
}

TEST(OnnxRefusals, OperandsOfTheWrongRank) {
  EXPECT_ERROR(read_with_domains(taking({2, 3, 4}).node("ai.onnx.ml.LinearRegressor", {"x"}, {"y"},
                                                        {{"coefficients", Floats{1}}})),
               "node 'y'", "expected [rows, features]");
  EXPECT_ERROR(
      read_with_domains(taking({2, 3}).node("Add", {"x", "x"}, {"y"}, {{"broadcast", 1}, {"axis", 1}}), 6),
      "does not fit", "from axis 1");
  EXPECT_ERROR(
      read_with_domains(taking({1}).input("axes", i64({2}, {0, 1})).node("Squeeze", {"x", "axes"}, {"y"})),
      "cannot squeeze 2 axes");
}

TEST(OnnxRefusals, BlocksOfAnOddSize) {
  OnnxGraph graph =
      taking({2, 24}).initializer("w", Tensor::zeros(DType::kUInt8, {8, 1, 12})).initializer("s", iota({8}));
  graph.node("com.microsoft.MatMulNBits", {"x", "w", "s"}, {"y"},
             {{"K", 24}, {"N", 8}, {"bits", 4}, {"block_size", 24}});
  EXPECT_ERROR(read_with_domains(graph), "block_size is 24", "multiple of 16");
}

TEST(OnnxRefusals, ExternalDataThatIsNowhere) {
  OnnxGraph graph = taking({2}).field(5, tensor_header("w", DType::kFloat32, {2}).add(14, 1));
  EXPECT_ERROR(read_with_domains(graph.node("Add", {"x", "w"}, {"y"})), "'w'", "has no location");
}

}  // namespace
}  // namespace weft::testing
