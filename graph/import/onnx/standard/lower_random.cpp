#include <cmath>

#include "graph/import/onnx/lowering.h"

namespace weft::onnx {
namespace {

// ONNX's seed is a float. A whole one keeps its value, and any other its bits.
Attributes seeded(const Lowering& n, Attributes attrs) {
  if (!n.has("seed")) return attrs;
  const double seed = n.get_float("seed");
  const bool whole = std::fabs(seed) < 0x1p63 && seed == std::floor(seed);
  return attrs.set("seed", whole ? static_cast<int64_t>(seed) : bits_as<int64_t>(seed));
}

Expr draw(const Lowering& n, const Attribute& shape, DType usual) {
  Attributes attrs{{"shape", shape}, {"dtype", n.get_dtype("dtype", usual)}};
  if (n.native_op() == "randomNormal") {
    attrs.set("mean", n.get_float("mean", 0)).set("stddev", n.get_float("scale", 1));
  } else {
    attrs.set("low", n.get_float("low", 0)).set("high", n.get_float("high", 1));
  }
  return n.add(n.native_op(), {}, seeded(n, attrs));
}

Expr of_shape(Lowering& n) { return draw(n, n.get_ints("shape"), DType::kFloat32); }

Expr like_input(Lowering& n) { return draw(n, n.input().sizes().fed(), n.input().dtype()); }

Expr bernoulli(Lowering& n) {
  const Expr p = n.input();
  const DType wide = p.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Expr uniform = n.add("randomUniform", {}, seeded(n, {{"shape", p.sizes().fed()}, {"dtype", wide}}));
  return uniform.with("less", p.cast(wide)).cast(n.get_dtype("dtype", p.dtype()));
}

Expr multinomial(Lowering& n) {
  return n.input()
      .apply("randomCategorical", seeded(n, {{"samples", n.get_int("sample_size", 1)}}))
      .cast(n.get_dtype("dtype", DType::kInt32));
}

}  // namespace

void register_random(LoweringTable& table) {
  table.add("RandomNormal", of_shape, "randomNormal");
  table.add("RandomUniform", of_shape, "randomUniform");
  table.add("RandomNormalLike", like_input, "randomNormal");
  table.add("RandomUniformLike", like_input, "randomUniform");
  table.add("Bernoulli", bernoulli);
  table.add("Multinomial", multinomial);
}

}  // namespace weft::onnx
