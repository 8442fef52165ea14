// ONNX Runtime's ops from bytes to bytes. Each is restated as a float op between `dequantize` and `quantize`,
// which is the form that the passes know.
#include "graph/import/onnx/standard/convolution.h"
#include "ops/conv/layout.h"

namespace weft::onnx {
namespace {

Expr single(Expr parameter, std::string_view what) {
  if (!parameter.present()) return parameter;
  require(!parameter.type().ranked || !differs(product(parameter.shape()), 1), what, " is ", parameter.type(),
          "; expected one element");
  return parameter.reshape(Ints{});
}

/// The input at `index`, whose scale and zero point follow it.
Expr floats_at(const Lowering& n, int index) {
  return n.add("dequantize", {n.input(index), single(n.input(index + 1), "a scale"),
                              single(n.optional_input(index + 2), "a zero point")});
}

Expr as_bytes(const Lowering& n, Expr y, int scale, int like = 0) {
  return n.add("quantize",
               {y, single(n.input(scale), "the output's scale"),
                single(n.optional_input(scale + 1), "the output's zero point")},
               {{"dtype", n.input(like).dtype()}});
}

Expr qlinear_binary(Lowering& n) {
  return as_bytes(n, floats_at(n, 0).with(n.native_op(), floats_at(n, 3)), 6);
}

Expr qlinear_concat(Lowering& n) {
  require(n.input_count() >= 5 && n.input_count() % 3 == 2, "it has ", n.input_count(),
          " inputs; expected 2, and 3 for each part");
  std::vector<Expr> parts;
  for (int index = 2; index < n.input_count(); index += 3) parts.push_back(floats_at(n, index));
  return as_bytes(n, concat(parts, n.get_int("axis")), 0, 2);
}

Expr qlinear_pool(const Lowering& n, FunctionRef<Expr(Expr)> pool) {
  const auto in_layout = [&](Expr images, Layout layout) {
    if (!n.get_bool("channels_last")) return images;
    require(images.rank() >= 3, "the input is ", images.type(), "; expected [batch, size, ..., channels]");
    return images.apply("transpose", {{"perm", layout_order(images.rank(), layout)}});
  };
  return in_layout(as_bytes(n, pool(in_layout(floats_at(n, 0), kChannelsFirst)), 3), kChannelsLast);
}

Expr qlinear_softmax(Lowering& n) {
  const Expr x = floats_at(n, 0);
  const Attributes axis{{"axis", n.get_int("axis", -1)}};
  return as_bytes(n,
                  n.get_int("opset") >= 13
                      ? x.apply("softmax", axis)
                      : x.apply("collapse", axis).apply("softmax").reshape(x.sizes().fed()),
                  3);
}

}  // namespace

void register_qlinear(LoweringTable& table) {
  table.add("com.microsoft.QLinearAdd", qlinear_binary, "add");
  table.add("com.microsoft.QLinearMul", qlinear_binary, "mul");
  table.add("com.microsoft.QLinearSigmoid",
            [](Lowering& n) { return as_bytes(n, floats_at(n, 0).apply("sigmoid"), 3); });
  table.add("com.microsoft.QLinearLeakyRelu", [](Lowering& n) {
    return as_bytes(n, floats_at(n, 0).apply("leakyRelu", {{"alpha", n.get_float("alpha", 0.01)}}), 3);
  });
  table.add("com.microsoft.QLinearConcat", qlinear_concat);
  table.add("com.microsoft.QLinearAveragePool", [](Lowering& n) {
    return qlinear_pool(n, [&](Expr x) { return x.apply("averagePool", average_pool_of(n)); });
  });
  table.add("com.microsoft.QLinearGlobalAveragePool", [](Lowering& n) {
    return qlinear_pool(n, [](Expr x) { return reduce_pixels(x, "reduceMean"); });
  });
  table.add("com.microsoft.QLinearSoftmax", qlinear_softmax);
  table.add("com.microsoft.QLinearWhere", [](Lowering& n) {
    return as_bytes(n, where(n.input(0), floats_at(n, 1), floats_at(n, 4)), 7, 1);
  });
}

}  // namespace weft::onnx
