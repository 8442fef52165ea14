// What graph passes turn a float32 `conv` into: channels-last, on packed weights, with its neighbours fused
// in.

#include "ops/conv/packed_conv.h"

#include "ops/conv/activation_attr.h"
#include "ops/conv/convolve.h"
#include "ops/core/copy.h"

namespace weft {
namespace {

using namespace packed_conv;

constexpr Layout kLayout = Layout::kChannelsLast;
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

Dims packed_conv_shape(ShapeContext& c) {
  const Shape weights(c.attrs().get_ints("weightShape"));
  const Filters filters = checked_filters(c.attrs(), weights);
  check_packed(c, kPacked, filters);
  activation_of(c.attrs());
  activation_of(c.attrs(), "expansionActivation");
  const bool depthwise = filters.method == ConvMethod::kDepthwise;
  require(!c.has_input(depthwise ? kResidual : kExpansion),
          "only a depthwise method expands, and it adds no residual");
  ImageDims x = ImageDims::of(c, kX, kLayout);
  if (c.has_input(kExpansion)) {
    const int64_t channels = c.attrs().get_int("expansionInputs");
    require(channels >= 1, "expansionInputs is ", channels, " but should be at least 1");
    unify(x.channels, channels, "the number of input channels");
    x.channels = filters.inputs();
    check_packed(c, kExpansion, Filters(Shape{filters.inputs(), channels, 1}, 1));
    check_per_channel(c, kExpansionBias, x.channels);
  }
  const ImageDims y = convolved_dims(c.attrs(), x, to_dims(weights));
  check_per_channel(c, kBias, y.channels);
  return c.has_input(kResidual) ? unify(c.shape(kResidual), y.joined(kLayout), "the residual's shape")
                                : y.joined(kLayout);
}

double packed_conv_flops(const ShapeContext& c) {
  const Dims weights = to_dims(c.attrs().get_ints("weightShape"));
  const double expansion = c.has_input(kExpansion) ? count_of(c.shape()) * count_of({weights[0]}) : 0;
  return 2 * (expansion + count_of(c.output().dims) * count_of(weights.slice(1, weights.size())));
}

/// The op is strided for the sake of its images; its other inputs are nearly always dense constants.
const float* dense_data(KernelContext& c, int input) {
  if (!c.has_input(input) || c.input(input).dense()) return c.optional_data<float>(input);
  const Tensor copy = c.scratch_tensor(kFloat, c.input(input).shape());
  copy_elements(c.input(input), copy);
  return copy.data<float>();
}

void packed_conv_kernel(KernelContext& c) {
  const Filters filters = filters_of(c.attrs(), c.attrs().get_ints("weightShape"));
  auto* output = c.output().data<float>();
  const Images input = Images::of(c.input(), kLayout);
  simd::Epilogue epilogue{.bias = dense_data(c, kBias), .activation = activation_of(c.attrs())};
  if (c.has_input(kResidual)) {
    epilogue.residual = densely(c, Images::of(c.input(kResidual), kLayout)).data;
    epilogue.residual_stride = filters.outputs();
  }
  const Convolution conv{
      make_window(c, kLayout, filters.kernel), filters, input, dense_data(c, kPacked), epilogue, output};
  if (!c.has_input(kExpansion)) return convolve(c, conv);
  const Expansion expansion{
      dense_data(c, kExpansion),
      {.bias = dense_data(c, kExpansionBias), .activation = activation_of(c.attrs(), "expansionActivation")}};
  convolve_depthwise(c, conv, &expansion);
}

}  // namespace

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
      .cpu([](KernelContext& c) {
        filters_of(c.attrs(), c.input().shape()).pack(c, c.input().data<float>(), c.output().data<float>());
      });
}

WEFT_DECLARE_OP(packedConv) {
  window_attrs(op)
      .doc(
          "activation(conv(x) + bias + residual) on channels-last images. A depthwise convolution may first "
          "expand x "
          "by a 1×1 one, which has its own bias and activation.")
      .input("x", kFloat)
      .input("packed", kFloat)
      .optional_input("bias", kFloat)
      .optional_input("residual", kFloat)
      .optional_input("expansion", kFloat)
      .optional_input("expansionBias", kFloat)
      .output("y", kFloat)
      .required_attr("weightShape", AttrType::kInts)
      .attr("groups", 1)
      .attr("method", "direct")
      .optional_attr("activation", AttrType::kFloats)
      .optional_attr("expansionInputs", AttrType::kInt)
      .optional_attr("expansionActivation", AttrType::kFloats)
      .shape(packed_conv_shape)
      .flops(packed_conv_flops)
      .internal()
      .strided()
      .in_place(kResidual)
      .cpu(packed_conv_kernel);
}

}  // namespace weft
