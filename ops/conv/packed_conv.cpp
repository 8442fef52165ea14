// What graph passes turn a float32 `conv` into: channels-last, on packed weights, with its neighbours fused
// in.

#include "ops/conv/packed_conv.h"

#include "ops/conv/activation_attr.h"
#include "ops/conv/convolve.h"
#include "ops/core/copy.h"
#include "ops/simd/floats.h"

namespace weft {
namespace {

using namespace packed_conv;

constexpr DType kFloat = DType::kFloat32;

Filters filters_of(const Attributes& attrs, std::span<const int64_t> weights) {
  return {weights, attrs.get_int("groups"), parse_method(attrs.get_string("method"))};
}

/// A packed file is not trusted to hold only what the passes make.
Filters checked_filters(const Attributes& attrs, const Shape& weights) {
  const int64_t groups = attrs.get_int("groups");
  require(weights.size() >= 3 && element_count(weights) > 0 && groups >= 1 && weights[0] % groups == 0,
          "weights of shape ", weights, " cannot be packed in ", groups, " groups");
  Filters filters = filters_of(attrs, weights);
  require(filters.allow(filters.method, attrs), "method ", method_name(filters.method),
          " does not suit weights of shape ", weights);
  return filters;
}

void check_packed(const ShapeContext& c, int input, const Filters& filters) {
  unify(c.shape(input), {filters.packed_floats()}, "the shape of the packed weights");
}

/// Checks the convolution in the middle of either op, and gives its output.
ImageDims filtered_dims(const ShapeContext& c, const ImageDims& x) {
  const Shape weights(c.attrs().get_ints("weightShape"));
  check_packed(c, kPacked, checked_filters(c.attrs(), weights));
  activation_of(c.attrs());
  const ImageDims y = convolved_dims(c.attrs(), x, to_dims(weights));
  check_per_channel(c, kBias, y.channels);
  return y;
}

Dims with_residual(const ShapeContext& c, const ImageDims& y) {
  const Dims dims = y.joined(kChannelsLast);
  return c.has_input(kResidual) ? unify(c.shape(kResidual), dims, "the residual's shape") : dims;
}

bool is_depthwise(const Attributes& attrs) {
  return parse_method(attrs.get_string("method")) == ConvMethod::kDepthwise;
}

Dims packed_conv_shape(ShapeContext& c) {
  require(!c.has_input(kResidual) || !is_depthwise(c.attrs()), "the depthwise method adds no residual");
  const ImageDims x = ImageDims::of(c, kX, kChannelsLast);
  if (c.has_input(kGate)) {
    require(is_plain_pointwise(c.attrs()), "only a plain 1×1 convolution takes a gate");
    unify(c.shape(kGate), {x.batch, 1, 1, x.channels}, "the gate's shape");
  }
  return with_residual(c, filtered_dims(c, x));
}

Dims joining_shape(ShapeContext& c) {
  require(!is_depthwise(c.attrs()), "the depthwise method joins nothing");
  ImageDims y = filtered_dims(c, ImageDims::of(c, kX, kChannelsLast));
  const int64_t first = c.attrs().get_int("firstChannel");
  const int64_t channels = c.attrs().get_int("channels");
  require(first >= 0 && checked_add(first, y.channels.value()) <= channels, "its ", y.channels,
          " channels from ", first, " on do not lie within ", channels);
  y.channels = channels;
  return with_residual(c, y);
}

/// The inputs and attributes of one of a block's 1×1 convolutions.
struct PointwiseNames {
  Input packed;
  Input bias;
  std::string_view shape;
  std::string_view activation;
};
constexpr PointwiseNames kExpanding{kExpansion, kExpansionBias, "expansionShape", "expansionActivation"};
constexpr PointwiseNames kProjecting{kProjection, kProjectionBias, "projectionShape", "projectionActivation"};

ImageDims pointwise_dims(const ShapeContext& c, const PointwiseNames& names, const ImageDims& x) {
  if (!c.has_input(names.packed)) return x;
  const Shape weights(c.attrs().get_ints(names.shape));
  require(weights.size() >= 3 && weights[0] > 0 && weights[1] > 0 &&
              element_count(weights) == weights[0] * weights[1],
          names.shape, " is ", weights, " but should be that of a 1×1 convolution");
  unify(x.channels, weights[1], "the number of channels");
  check_packed(c, names.packed, Filters(weights, 1));
  check_per_channel(c, names.bias, weights[0]);
  activation_of(c.attrs(), names.activation);
  return {x.batch, weights[0], x.spatial};
}

Dims block_shape(ShapeContext& c) {
  require(is_depthwise(c.attrs()), "the method should be 'depthwise'");
  require(!c.has_input(kResidual) || c.has_input(kProjection), "only a projection adds a residual");
  const ImageDims expanded = pointwise_dims(c, kExpanding, ImageDims::of(c, kX, kChannelsLast));
  return with_residual(c, pointwise_dims(c, kProjecting, filtered_dims(c, expanded)));
}

/// Those of the direct method, whichever is used.
double conv_flops(const ShapeContext& c) {
  const auto flops = [&](std::string_view weights, const Dims& images) {
    const double pixels = count_of(images.slice(0, images.size() - 1));
    return c.attrs().has(weights) ? 2 * pixels * count_of(to_dims(c.attrs().get_ints(weights))) : 0;
  };
  return flops(kExpanding.shape, c.shape()) + flops("weightShape", c.output().dims) +
         flops(kProjecting.shape, c.output().dims);
}

/// The ops are strided for the sake of their images; the other inputs are nearly always dense constants.
const float* dense_data(KernelContext& c, int input) {
  if (!c.has_input(input) || c.input(input).dense()) return c.optional_data<float>(input);
  const Tensor copy = c.scratch_tensor(kFloat, c.input(input).shape());
  copy_elements(c.input(input), copy);
  return copy.data<float>();
}

simd::Epilogue epilogue_of(KernelContext& c, Input bias, std::string_view activation, bool last) {
  simd::Epilogue epilogue{.bias = dense_data(c, bias), .activation = activation_of(c.attrs(), activation)};
  if (last && c.has_input(kResidual)) {
    epilogue.residual = densely(c, Images::of(c.input(kResidual), kChannelsLast)).data;
    epilogue.residual_stride = c.output().dim(-1);
  }
  return epilogue;
}

Convolution convolution_of(KernelContext& c, bool adds_residual) {
  const Filters filters = filters_of(c.attrs(), c.attrs().get_ints("weightShape"));
  return {make_window(c, kChannelsLast, filters.kernel),
          filters,
          Images::of(c.input(), kChannelsLast),
          dense_data(c, kPacked),
          epilogue_of(c, kBias, "activation", adds_residual),
          c.output().data<float>(),
          c.output().dim(-1)};
}

void pack_filters(KernelContext& c) {
  auto* packed = c.output().data<float>();
  filters_of(c.attrs(), c.input().shape()).pack(c, c.input().data<float>(), packed);
  c.parallel_ranges(c.output().size(), kCheckpointWork, [&](int64_t begin, int64_t end, int) {
    simd::flush_subnormals(packed + begin, end - begin);
  });
}

void packed_kernel(KernelContext& c) {
  Convolution conv = convolution_of(c, /*adds_residual=*/true);
  conv.gate = dense_data(c, kGate);
  convolve(c, conv);
}

void joining_kernel(KernelContext& c) {
  if (c.has_input(kEarlier) && c.input(kEarlier).bytes() != c.output().bytes())
    copy_elements(c.input(kEarlier), c.output());
  Convolution conv = convolution_of(c, /*adds_residual=*/false);
  conv.output += c.attrs().get_int("firstChannel");
  convolve(c, conv);
}

void block_kernel(KernelContext& c) {
  const auto pointwise = [&](const PointwiseNames& names, Pointwise& result) -> const Pointwise* {
    if (!c.has_input(names.packed)) return nullptr;
    result = {dense_data(c, names.packed), c.attrs().get_ints(names.shape)[0],
              epilogue_of(c, names.bias, names.activation, names.packed == kProjection)};
    return &result;
  };
  Pointwise expansion{};
  Pointwise projection{};
  convolve_depthwise(c, convolution_of(c, !c.has_input(kProjection)), pointwise(kExpanding, expansion),
                     pointwise(kProjecting, projection));
}

OpBuilder& declare_convolution(OpBuilder& op, const char* fourth_input = "residual") {
  return window_attrs(op)
      .input("x", kFloat)
      .input("packed", kFloat)
      .optional_input("bias", kFloat)
      .optional_input(fourth_input, kFloat)
      .output("y", kFloat)
      .required_attr("weightShape", AttrType::kInts)
      .attr("groups", 1)
      .attr("method", "direct")
      .optional_attr("activation", AttrType::kFloats)
      .flops(conv_flops)
      .internal()
      .strided()
      .in_place(kResidual);
}

}  // namespace

bool packed_conv::is_plain_pointwise(const Attributes& attrs) {
  const std::span<const int64_t> weights = attrs.get_ints("weightShape");
  return parse_method(attrs.get_string("method")) == ConvMethod::kDirect && attrs.get_int("groups") == 1 &&
         weights.size() == 4 && weights[2] == 1 && weights[3] == 1 && all_equal(attrs, "strides", 1) &&
         all_equal(attrs, "pads", 0);
}

WEFT_DECLARE_OP(packFilters) {
  op.doc("Rearranges the weights of a convolution for one method on this processor.")
      .input("w", kFloat)
      .output("packed", kFloat)
      .attr("groups", 1)
      .attr("method", "direct")
      .shape([](ShapeContext& c) {
        return Dims{checked_filters(c.attrs(), to_shape(c.shape())).packed_floats()};
      })
      .internal()
      .cpu(pack_filters);
}

WEFT_DECLARE_OP(packedConv) {
  declare_convolution(op)
      .doc("activation(conv(x * gate) + bias + residual) on channels-last images.")
      .optional_input("gate", kFloat)
      .shape(packed_conv_shape)
      .cpu(packed_kernel);
}

WEFT_DECLARE_OP(joiningConv) {
  declare_convolution(op, "earlier")
      .doc(
          "A `packedConv` that fills its part of a concatenation of `channels`. The others are those of "
          "`earlier`, or not yet written.")
      .required_attr("firstChannel", AttrType::kInt)
      .required_attr("channels", AttrType::kInt)
      .shape(joining_shape)
      .cpu(joining_kernel);
}

WEFT_DECLARE_OP(depthwiseBlock) {
  declare_convolution(op)
      .doc(
          "A depthwise `packedConv` with a 1×1 expansion before it, a 1×1 projection after it, or both. The "
          "projection adds the residual.")
      .optional_input("expansion", kFloat)
      .optional_input("expansionBias", kFloat)
      .optional_input("projection", kFloat)
      .optional_input("projectionBias", kFloat)
      .optional_attr(kExpanding.shape, AttrType::kInts)
      .optional_attr(kExpanding.activation, AttrType::kFloats)
      .optional_attr(kProjecting.shape, AttrType::kInts)
      .optional_attr(kProjecting.activation, AttrType::kFloats)
      .shape(block_shape)
      .cpu(block_kernel);
}

}  // namespace weft
