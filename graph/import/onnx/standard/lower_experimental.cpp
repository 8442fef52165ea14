// Ops that ONNX called experimental and dropped with opset 10. Converters from Core ML, Caffe and Keras
// wrote them, and those files are still about.
#include "base/checked.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/ranks.h"
#include "ops/core/copy.h"

namespace weft::onnx {
namespace {

Expr affine(Lowering& n) { return n.input() * n.get_float("alpha", 1) + n.get_float("beta", 0); }

Expr scaled_activation(Lowering& n) {
  return (n.input() * n.get_float("beta")).apply(n.native_op()) * n.get_float("alpha");
}

Expr image_scaler(Lowering& n) {
  const Expr scaled = with_rank(n.input(), 4) * n.get_float("scale", 1);
  const Floats bias = n.get_floats("bias", Floats{});
  if (bias.empty()) return scaled;
  return scaled + n.constant(from_floats(scaled.dtype(), {std::ssize(bias), 1, 1}, bias));
}

// `border` is left, top, right and bottom. With `scale`, a height and a width replace the last two.
Expr crop(Lowering& n) {
  const Ints border = n.get_ints("border");
  const Ints size = n.get_ints("scale", Ints{});
  require(border.size() == 4 && (size.empty() || size.size() == 2), "'border' is ", border,
          " and 'scale' is ", size, "; expected 4 entries, and 2 or none");
  const Expr x = with_rank(n.input(), 4);
  const Ints starts = {border[1], border[0]};
  const Expr ends = size.empty() ? x.sizes(2) - n.ints({border[3], border[2]})
                                 : n.ints({checked_add(starts[0], size[0]), checked_add(starts[1], size[1])});
  return x.apply("slice", {{"starts", starts}, {"ends", ends.fed()}, {"axes", Ints{2, 3}}});
}

}  // namespace

void register_experimental(LoweringTable& table) {
  table.add("Affine", affine);
  table.add("Scale", [](Lowering& n) { return n.input() * n.get_float("scale", 1); });
  table.add("ScaledTanh", scaled_activation, "tanh");
  table.add("ParametricSoftplus", scaled_activation, "softplus");
  table.add("ImageScaler", image_scaler);
  table.add("Crop", crop);
}

}  // namespace weft::onnx
