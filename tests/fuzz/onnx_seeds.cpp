#include "tests/fuzz/onnx_seeds.h"

#include "tests/support/onnx_writer.h"
#include "tests/support/values.h"

namespace weft::testing {
namespace {

using Files = std::vector<std::string>;

std::string file_of(OnnxGraph& graph) {
  Message model = graph.output("y").model();
  model.add(8, Message().add(1, "com.microsoft").add(2, 1)).add(8, Message().add(1, "ai.onnx.ml").add(2, 3));
  return model.bytes();
}

OnnxAttribute strings(std::string_view name, const OnnxGraph::Names& texts) {
  Message proto = Message().add(1, name).add(20, 8);
  for (const std::string_view text : texts) proto.add(9, text);
  return OnnxAttribute(proto);
}

OnnxGraph with_floats(const Shape& shape) { return OnnxGraph().input("x", iota(shape)); }

}  // namespace

Files onnx_files() {
  const Tensor image = iota({1, 2, 5, 5});
  const auto with_image = [&] { return OnnxGraph().input("x", ValueType::of(image)); };
  OnnxGraph network = with_image().initializer("w", iota({3, 2, 3, 3})).initializer("m", iota({12, 2}));
  network.node("Conv", {"x", "w"}, {"c"}, {{"pads", Ints{1, 1, 1, 1}}}).node("Relu", {"c"}, {"r"});
  network.node("MaxPool", {"r"}, {"p"}, {{"kernel_shape", Ints{3, 3}}, {"strides", Ints{2, 2}}});
  network.node("Flatten", {"p"}, {"f"}).node("Gemm", {"f", "m"}, {"g"}).node("Softmax", {"g"}, {"y"});

  OnnxGraph shapes = with_image().initializer("at", i64({2}, {3, 1})).initializer("rest", i64({1}, {-1}));
  shapes.node("Shape", {"x"}, {"s"}).node("Gather", {"s", "at"}, {"g"});
  shapes.node("Concat", {"g", "rest"}, {"t"}, {{"axis", 0}}).node("Reshape", {"x", "t"}, {"r"});
  shapes.node("Einsum", {"r", "r"}, {"y"}, {{"equation", "a...c,a...d->cd"}});

  const auto branch = [](std::string_view op) { return OnnxGraph().node(op, {"v"}, {"b"}).output("b"); };
  OnnxGraph body = OnnxGraph().parameters({"i", "go", "v"});
  body.node("If", {"go"}, {"u"}, {{"then_branch", branch("Neg")}, {"else_branch", branch("Abs")}});
  OnnxGraph loop = with_image().initializer("n", i64({}, {3}));
  loop.node("Loop", {"n", "", "x"}, {"y", "all"}, {{"body", body.output("go").output("u").output("i")}});

  const Message twice =
      OnnxGraph().parameters({"a"}).node("Add", {"a", "a"}, {"b"}).output("b").function("F");
  Files files = {with_image().node("local.F", {"x"}, {"y"}).output("y").model().add(25, twice).bytes()};
  for (OnnxGraph* graph : {&network, &shapes, &loop}) {
    graph->output("y");
    for (const int opset : {12, 21}) files.push_back(graph->model(opset).bytes());
  }
  return files;
}

Files files_of_other_domains() {
  Random random(1);
  OnnxGraph blocks = with_floats({2, 64}).initializer("w", random.tensor(DType::kUInt8, {8, 2, 16}, 0, 255));
  blocks.initializer("s", iota({16}));
  blocks.node("com.microsoft.MatMulNBits", {"x", "w", "s"}, {"y"},
              {{"K", 64}, {"N", 8}, {"bits", 4}, {"block_size", 32}, {"accuracy_level", 4}});

  OnnxGraph heads = with_floats({1, 3, 8}).initializer("w", iota({8, 24})).initializer("b", iota({24}));
  heads.node("com.microsoft.Attention", {"x", "w", "b"}, {"y"}, {{"num_heads", 2}});

  OnnxGraph tree = with_floats({2, 3});
  tree.node("ai.onnx.ml.TreeEnsembleClassifier", {"x"}, {"y", "scores"},
            {{"nodes_treeids", Ints{0, 0, 0}},
             {"nodes_nodeids", Ints{0, 1, 2}},
             {"nodes_featureids", Ints{1, 0, 0}},
             strings("nodes_modes", {"BRANCH_LEQ", "LEAF", "LEAF"}),
             {"nodes_values", Floats{0.1, 0, 0}},
             {"nodes_truenodeids", Ints{1, 0, 0}},
             {"nodes_falsenodeids", Ints{2, 0, 0}},
             {"classlabels_int64s", Ints{4, 7}},
             {"class_treeids", Ints{0, 0}},
             {"class_nodeids", Ints{1, 2}},
             {"class_ids", Ints{0, 0}},
             {"class_weights", Floats{0.25, 0.75}}});

  OnnxGraph labels = OnnxGraph().input("x", i64({3}, {0, 0, 0}));
  labels.node("ai.onnx.ml.LabelEncoder", {"x"}, {"name"},
              {{"keys_int64s", Ints{0, 1}}, strings("values_strings", {"no", "yes"})});
  labels.node("ai.onnx.ml.OneHotEncoder", {"name"}, {"y"}, {strings("cats_strings", {"yes", "no"})});
  return {file_of(blocks), file_of(heads), file_of(tree), file_of(labels)};
}

Files streamable_files() {
  const auto with_signal = [] {
    const ValueType type(DType::kFloat32, {1, 2, Dim::unknown()});
    return OnnxGraph().input("x", type, {"", "", "time"}).initializer("w", iota({2, 2, 3}));
  };
  OnnxGraph residual =
      with_signal().node("Conv", {"x", "w"}, {"c"}, {{"pads", Ints{2, 2}}, {"dilations", Ints{2}}});
  residual.node("Tanh", {"c"}, {"t"}).node("Add", {"t", "x"}, {"y"});

  OnnxGraph rates =
      with_signal().node("MaxPool", {"x"}, {"p"}, {{"kernel_shape", Ints{2}}, {"strides", Ints{2}}});
  rates.node("ConvTranspose", {"p", "w"}, {"y"}, {{"strides", Ints{2}}});

  OnnxGraph recurrent = with_signal().initializer("in", iota({1, 6, 2})).initializer("back", iota({1, 6, 2}));
  recurrent.node("Transpose", {"x"}, {"t"}, {{"perm", Ints{2, 0, 1}}});
  recurrent.node("GRU", {"t", "in", "back"}, {"y"}, {{"hidden_size", 2}});
  return {file_of(residual), file_of(rates), file_of(recurrent)};
}

Files compressible_files() {
  Random random(1);
  const auto with_weights = [&](const Tensor& x, const Shape& shape) {
    return OnnxGraph().input("x", x).initializer("w", random.tensor(DType::kFloat32, shape, -1, 1));
  };
  return {file_of(with_weights(iota({3, 128}), {128, 9}).node("MatMul", {"x", "w"}, {"y"})),
          file_of(with_weights(iota({1, 8, 4, 4}), {15, 8, 3, 3}).node("Conv", {"x", "w"}, {"y"})),
          file_of(with_weights(i64({2}, {0, 0}), {9, 128}).node("Gather", {"w", "x"}, {"y"}))};
}

}  // namespace weft::testing
