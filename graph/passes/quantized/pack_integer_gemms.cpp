#include <algorithm>
#include <map>
#include <tuple>

#include "graph/passes/conv/channel_affine.h"
#include "graph/passes/conv/channels_last.h"
#include "graph/passes/quantized/passes.h"
#include "graph/passes/quantized/rescaling.h"
#include "graph/passes/weights/weights.h"
#include "graph/pattern.h"
#include "ops/conv/filters.h"
#include "ops/conv/layout.h"
#include "ops/core/copy.h"
#include "ops/quant/integer_filters.h"
#include "ops/quant/integer_layer.h"
#include "ops/simd/integer/integer_depthwise.h"

namespace weft {
namespace {

/// A GEMM or a convolution of bytes, however it is written.
struct IntegerLayer {
  ValueId x;
  ValueId x_zero_point;
  Tensor weights;  ///< Filters, or a matrix with any strides and a column for each output.
  Tensor zero_points;
  Rescaling rescaling;

  bool convolves() const { return weights.rank() > 2; }
  int64_t outputs() const { return weights.dim(convolves() ? 0 : 1); }
};

/// From matmulInteger or convInteger.
std::optional<IntegerLayer> as_integer_op(const Rewriter& r, const Node& node) {
  if (r.constant_of(node.input(1))->size() == 0) return std::nullopt;
  const ValueId x_zero_point = node.input(2);
  const Tensor* zero_points = r.constant_of(node.input(3));
  if ((node.input(3) != kNoValue && zero_points == nullptr) ||
      (x_zero_point != kNoValue && product(r.shape(x_zero_point)) != 1))
    return std::nullopt;
  IntegerLayer layer{node.input(0),
                     x_zero_point,
                     *r.constant_of(node.input(1)),
                     zero_points != nullptr ? *zero_points : Tensor(),
                     {node.output()}};
  layer.rescaling.scales.assign(layer.outputs(), 1);
  layer.rescaling.bias.assign(layer.outputs(), 0);
  return layer;
}

/// From matmul, gemm or conv on dequantised values. `output_axis` is that of the weights.
std::optional<IntegerLayer> as_dequantized_op(Rewriter& r, const Node& node, int output_axis, double alpha,
                                              double beta) {
  const std::optional<Weights> w = Weights::find(r, node.input(1));
  if (!w || w->elements.size() == 0 || !kByteTypes.contains(w->elements.dtype()) ||
      (w->zero_point.defined() && w->zero_point.dtype() != w->elements.dtype()) ||
      element_count(w->shape) != w->elements.size() || (w->shape.size() > 2 && !w->is_whole()) ||
      !w->is_scaled_along(output_axis))
    return std::nullopt;
  const Node& dequantize = *r.producer(node.input(0));
  const PerTensor x = PerTensor::of(dequantize.attrs);
  IntegerLayer layer{dequantize.input(0),
                     r.scalar(x.codes, x.zero_point),
                     w->elements.permuted(w->order),
                     w->zero_point,
                     {node.output()}};
  if (!layer.convolves() && output_axis == 0) layer.weights = layer.weights.permuted({1, 0});
  if (layer.zero_points.defined()) layer.zero_points = layer.zero_points.reshaped({layer.zero_points.size()});
  const Floats scales = to_floats(w->scale);
  for (int64_t c = 0; c < layer.outputs(); ++c)
    layer.rescaling.scales.push_back(alpha * x.scale * scales[c % scales.size()]);
  layer.rescaling.bias.assign(layer.outputs(), 0);
  if (node.input(2) == kNoValue || beta == 0) return layer;
  const Tensor* bias = r.constant_of(node.input(2));
  const std::optional<ChannelAffine> affine =
      bias != nullptr ? affine_of_constant({1, layer.outputs()}, 1, *bias, &ChannelAffine::shift)
                      : std::nullopt;
  if (!affine) return std::nullopt;
  std::ranges::transform(affine->shift, layer.rescaling.bias.begin(),
                         [&](double shift) { return beta * shift; });
  return layer;
}

std::optional<IntegerLayer> as_dequantized_gemm(Rewriter& r, const Node& node) {
  return as_dequantized_op(r, node, node.attrs.get_string("transB") == "N" ? 1 : 0,
                           node.attrs.at("alpha").as_complex().re, node.attrs.at("beta").as_complex().re);
}

std::optional<IntegerLayer> as_dequantized_conv(Rewriter& r, const Node& node) {
  // Without a dot product of bytes, Winograd's method on floats is quicker.
  const Shape weights = to_shape(r.shape(node.input(1)));
  if (!simd::has_byte_dot_product() &&
      Filters(weights, node.attrs.get_int("groups")).allow(ConvMethod::kWinograd4, node.attrs))
    return std::nullopt;
  return as_dequantized_op(r, node, 0, 1, 1);
}

Tensor floats_of(const Floats& numbers) {
  return from_floats(DType::kFloat32, {std::ssize(numbers)}, numbers);
}

void set_rounding(Attributes& attrs, const std::optional<Rounding>& rounding) {
  if (rounding)
    attrs.set("codes", rounding->target.codes).set("levels", integer_layer::to_attribute(rounding->levels));
}

/// kNoValue unless the kernel from bytes to bytes can take it.
ValueId add_depthwise(Rewriter& r, const IntegerLayer& layer, const Attributes& attrs) {
  const Shape& shape = layer.weights.shape();
  const std::optional<double> zero_point =
      layer.x_zero_point == kNoValue ? 0 : r.number_of(layer.x_zero_point);
  const bool is_signed = layer.weights.dtype() == DType::kInt8;
  const Ints points = layer.zero_points.defined() ? to_ints(layer.zero_points) : Ints{0};
  simd::DepthwiseFilters filters{shape[0], shape.size() == 4 ? shape[2] : 1, shape.back()};
  if (!layer.rescaling.rounding || !zero_point || shape.size() > 4 ||
      std::ranges::count(points, is_signed ? 0 : 128) != std::ssize(points) ||
      !simd::fits_integer_depthwise({.kernel = filters.height},
                                    given_axis(attrs, shape.size() - 3, shape.size() - 2, filters.width)))
    return kNoValue;
  const Tensor weights = Tensor::allocate(DType::kInt8, shape);
  copy_as_unsigned(layer.weights.data<uint8_t>(), !is_signed, weights.data<uint8_t>(), weights.size());
  const Tensor scales = floats_of(layer.rescaling.scales);
  const Tensor bias = floats_of(layer.rescaling.bias);
  filters.weights = weights.data<int8_t>();
  filters.scales = scales.data<float>();
  filters.bias = bias.data<float>();
  filters.input_zero_point = static_cast<int32_t>(*zero_point) + (r.dtype(layer.x) == DType::kInt8 ? 128 : 0);
  const Tensor packed = Tensor::allocate(DType::kUInt8, {filters.packed_bytes()});
  filters.pack(packed.bytes());
  return r.add("depthwiseInteger",
               {to_channels_last(r, layer.x), r.constant(packed), r.scalar(r.dtype(layer.x), *zero_point)},
               attrs);
}

class IntegerPacker {
 public:
  ValueId replace(Rewriter& r, const Node& node, IntegerLayer layer) {
    if (!layer.convolves() && layer.outputs() == 1) return kNoValue;
    layer.rescaling.extend(r, layer.convolves() ? 1 : r.rank(node.output()) - 1);
    const ValueId y = layer.convolves() ? add_convolution(r, node, layer) : add_product(r, node, layer);
    if (y == kNoValue) return kNoValue;
    r.replace(layer.rescaling.result, layer.convolves() ? to_channels_first(r, y) : y);
    return node.output();
  }

 private:
  struct Packed {
    ValueId value = kNoValue;
    int64_t spills = 0;
    int64_t terms = 0;
  };

  /// Nodes that share their weights share the packed form too. `form` tells apart the ways to read them.
  Packed& packed_for(const Node& node, int64_t form) { return packed_[{node.input(1), node.input(3), form}]; }

  static ValueId add_layer(Rewriter& r, std::string_view op, ValueId x, const IntegerLayer& layer,
                           const Packed& packed, Attributes attrs) {
    const Rescaling& rescaling = layer.rescaling;
    std::vector<ValueId> inputs{x, packed.value, layer.x_zero_point};
    if (r.dtype(rescaling.result) != DType::kInt32) {
      const ValueId varying = rescaling.varying_scales;
      inputs.push_back(varying == kNoValue    ? r.constant(floats_of(rescaling.scales))
                       : r.rank(varying) <= 1 ? varying
                                              : r.add("reshape", {varying}, {{"shape", Ints{-1}}}));
      if (std::ranges::any_of(rescaling.bias, std::identity()))
        inputs.push_back(r.constant(floats_of(rescaling.bias)));
    }
    set_rounding(attrs.set("spills", packed.spills).set("terms", packed.terms), rescaling.rounding);
    return r.add(op, inputs, attrs);
  }

  ValueId add_product(Rewriter& r, const Node& node, const IntegerLayer& layer) {
    const Tensor& weights = layer.weights;
    Packed& packed = packed_for(node, -weights.stride(0));
    if (r.constant_of(packed.value) == nullptr) {
      const simd::ByteMatrix matrix = byte_matrix(weights, weights.dtype());
      const simd::IntegerPacking packing = simd::choose_packing(matrix, weights.dim(0), weights.dim(1));
      const Tensor bytes = Tensor::allocate(DType::kUInt8, {packing.bytes});
      simd::pack_integers(matrix, byte_matrix(layer.zero_points, weights.dtype()), packing, bytes.bytes());
      weights.release_pages();
      packed = {r.constant(bytes), packing.spills, packing.terms};
    }
    return add_layer(r, "linearInteger", layer.x, layer, packed,
                     {{"rows", weights.dim(0)}, {"columns", weights.dim(1)}});
  }

  ValueId add_convolution(Rewriter& r, const Node& node, const IntegerLayer& layer) {
    r.shape(node.output());  // Until that is known, neither the groups nor the zero points are checked.
    const Tensor& weights = layer.weights;
    const int64_t groups = node.attrs.get_int("groups");
    Attributes attrs = node.attrs;
    attrs.set("weightShape", weights.shape()).erase("layout");
    if (weights.dim(1) == 1 && weights.dim(0) == groups) {
      set_rounding(attrs, layer.rescaling.rounding);
      return add_depthwise(r, layer, attrs);
    }
    const IntegerFilters filters(weights.shape(), groups);
    Packed& packed = packed_for(node, groups);
    if (r.constant_of(packed.value) == nullptr) {
      const Tensor reordered = Tensor::allocate(weights.dtype(), {weights.dim(0), filters.rows()});
      const simd::ByteMatrix matrix = filters.reorder(weights, layer.zero_points, reordered.data<uint8_t>());
      // GEMMs share one layout, and only the whole one suits any weights.
      const simd::IntegerPacking packing = filters.products == 1
                                               ? simd::choose_packing(matrix, filters.rows(), filters.outputs)
                                               : simd::IntegerPacking(filters.rows(), filters.outputs);
      const Tensor bytes = Tensor::allocate(DType::kUInt8, {filters.products, packing.bytes});
      filters.pack(matrix, layer.zero_points, packing, bytes.bytes());
      weights.release_pages();
      packed = {r.constant(bytes), packing.spills, packing.terms};
    }
    return add_layer(r, "packedConvInteger", to_channels_last(r, layer.x), layer, packed, attrs);
  }

  std::map<std::tuple<ValueId, ValueId, int64_t>, Packed> packed_;
};

}  // namespace

void pack_integer_gemms(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  IntegerPacker packer;
  const auto rule = [&](const Pattern& op, auto as_layer) {
    return Rule{on_cpu(op), [&packer, as_layer](Rewriter& r, const Match& m) {
                  std::optional<IntegerLayer> layer = as_layer(r, m.node());
                  return layer ? packer.replace(r, m.node(), std::move(*layer)) : kNoValue;
                }};
  };
  const auto matrix = [](const Pattern& value) {
    return value.where([](const Rewriter& r, ValueId id) { return r.rank(id) == 2; });
  };
  const Pattern x = op("dequantizePerTensor");
  rewrite(graph,
          {
              rule(op("convInteger", any(), constant()) | op("matmulInteger", any(), matrix(constant())),
                   as_integer_op),
              rule(op("matmul", x, matrix(any())),
                   [](Rewriter& r, const Node& node) { return as_dequantized_op(r, node, 1, 1, 0); }),
              rule(op("gemm", x, matrix(any())).with("transA", "N"), as_dequantized_gemm),
              rule(op("conv", x).with("layout", layout_name(kChannelsFirst)), as_dequantized_conv),
          });
}

}  // namespace weft
