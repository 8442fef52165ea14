// Quantisation, and the GEMMs of quantised tensors.
#include <algorithm>

#include "graph/import/onnx/standard/convolution.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

Attributes granularity_of(const Lowering& n) {
  return {{"axis", n.get_int("axis", 1)}, {"blockSize", n.get_int("block_size", 0)}};
}

// A dtype attribute in which 0 means "none"; failing that, the scale's dtype if one can compute in it.
DType scale_dtype(const Lowering& n, std::string_view attribute) {
  if (n.get_int(attribute, 0) != 0) return n.get_dtype(attribute);
  return kHalfTypes.contains(n.input(1).dtype()) ? n.input(1).dtype() : DType::kFloat32;
}

Expr quantize_linear(Lowering& n) {
  const DType precision = scale_dtype(n, "precision");
  Attributes attrs = granularity_of(n).set("saturate", n.get_bool("saturate", true));
  if (n.get_int("output_dtype", 0) != 0) attrs.set("dtype", n.get_dtype("output_dtype"));
  return n.add("quantize", {n.input().cast(precision), n.input(1).cast(precision), n.optional_input(2)},
               attrs);
}

Expr dequantize_linear(Lowering& n) {
  const Expr scale = n.input(1).cast(scale_dtype(n, "output_dtype"));
  return n.add("dequantize", {n.input(), scale, n.optional_input(2)}, granularity_of(n));
}

bool is_longer_vector(Expr parameter) {
  return parameter.present() && parameter.type().ranked && parameter.rank() == 1 && parameter.shape()[0] != 1;
}

// A vector has one element for each row, but would broadcast as one for each column.
Expr per_row(Expr parameter) {
  return is_longer_vector(parameter) ? parameter.unsqueeze(Ints{1}) : parameter;
}

Expr matmul_integer(Lowering& n) {
  return n.add("matmulInteger", {n.input(0), n.input(1), per_row(n.optional_input(2)), n.optional_input(3)});
}

Expr conv_integer(Lowering& n) { return n.add("convInteger", n.inputs(), convolution_of(n, n.input(1))); }

// The inputs of both QLinear ops.
enum Input : uint8_t { kX, kXScale, kXZeroPoint, kW, kWScale, kWZeroPoint, kYScale, kYZeroPoint, kBias };

Expr scale_of(const Lowering& n, Input index) { return n.input(index).cast(DType::kFloat32); }

// Takes sums in units of `scale` to the output's scale and zero point.
Expr requantize(const Lowering& n, Expr sums, Expr scale) {
  const Expr multiplier = scale / per_row(scale_of(n, kYScale));
  const Expr levels = sums.cast(DType::kFloat32) * multiplier;
  return n.add("quantize", {levels, levels.scalar(1), n.input(kYZeroPoint)}, {{"axis", -2}});
}

Expr centred(const Lowering& n, Input index, Expr zero_point) {
  return n.input(index).cast(DType::kFloat32) - zero_point.cast(DType::kFloat32);
}

Expr qlinear_matmul(Lowering& n) {
  const Expr a_point = per_row(n.input(kXZeroPoint));
  const bool integers =
      kIntegerTypes.contains(n.input(kX).dtype()) && kIntegerTypes.contains(n.input(kW).dtype());
  const Expr sums = integers
                        ? n.add("matmulInteger", {n.input(kX), n.input(kW), a_point, n.input(kWZeroPoint)})
                        : centred(n, kX, a_point).with("matmul", centred(n, kW, n.input(kWZeroPoint)));
  return requantize(n, sums, per_row(scale_of(n, kXScale)) * scale_of(n, kWScale));
}

Expr qlinear_conv(Lowering& n) {
  const Expr weights = n.input(kW);
  Expr sums = n.add("convInteger", {n.input(kX), weights, n.input(kXZeroPoint), n.input(kWZeroPoint)},
                    convolution_of(n, weights));
  Ints per_channel(std::max(weights.rank() - 1, 1), 1);
  per_channel[0] = -1;
  if (n.has_input(kBias)) sums = sums + n.input(kBias).reshape(per_channel);
  return requantize(n, sums, scale_of(n, kXScale) * scale_of(n, kWScale).reshape(per_channel));
}

Expr with_bias(Expr y, Expr bias) { return bias.present() ? y + bias : y; }

Expr dynamic_quantize_matmul(Lowering& n) {
  const std::vector<ValueId> a = n.builder().add_multi("dynamicQuantize", {n.input()}, {}, 3);
  const Expr sums = n.add("matmulInteger", {a[0], n.input(1), a[2], n.optional_input(3)});
  return with_bias(sums.cast(DType::kFloat32) * (n.expr(a[1]) * n.input(2)), n.optional_input(4));
}

Expr matmul_integer_to_float(Lowering& n) {
  const Expr sums =
      n.add("matmulInteger", {n.input(0), n.input(1), per_row(n.optional_input(4)), n.optional_input(5)});
  const Expr y = sums.cast(DType::kFloat32) * (per_row(n.input(2)).widened() * n.input(3).widened());
  return with_bias(y.cast(n.input(2).dtype()), n.optional_input(6));
}

Expr qgemm(Lowering& n) {
  enum QGemmInput : uint8_t { kC = kWZeroPoint + 1, kScale, kZeroPoint };
  const auto matrix = [&](Input index, std::string_view transposed) {
    return n.input(index).transpose(n.get_bool(transposed) ? Ints{1, 0} : Ints{0, 1});
  };
  const Expr products =
      n.add("matmulInteger", {matrix(kX, "transA"), matrix(kW, "transB"), n.optional_input(kXZeroPoint),
                              n.optional_input(kWZeroPoint)});
  const Expr scales =
      n.input(kXScale).reshape(Ints{}) * n.input(kWScale).reshape(Ints{-1}) * n.get_float("alpha", 1);
  const Expr y = with_bias(products, n.optional_input(kC)).cast(DType::kFloat32) * scales;
  if (!n.has_input(kScale)) return y;
  return n.add("quantize", {y, n.input(kScale).reshape(Ints{}), n.optional_input(kZeroPoint)},
               {{"dtype", n.input().dtype()}});
}

}  // namespace

void register_quantized(LoweringTable& table) {
  for (const std::string_view op : {"QuantizeLinear", "com.microsoft.QuantizeLinear"})
    table.add(op, quantize_linear);
  for (const std::string_view op : {"DequantizeLinear", "com.microsoft.DequantizeLinear"})
    table.add(op, dequantize_linear);
  table.add("DynamicQuantizeLinear", [](Lowering& n) { n.emit("dynamicQuantize", {n.input()}, {}, 3); });
  table.add("MatMulInteger", matmul_integer);
  table.add("ConvInteger", conv_integer);
  table.add("QLinearMatMul", qlinear_matmul);
  table.add("QLinearConv", qlinear_conv);
  table.add("com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul);
  table.add("com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float);
  table.add("com.microsoft.QGemm", qgemm);
}

}  // namespace weft::onnx
