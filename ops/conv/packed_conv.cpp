// What graph passes turn a float32 `conv` into: channels-last, on packed weights, with its neighbours fused
// in.

#include "ops/conv/packed_conv.h"

#include "ops/blas/packed_gemm.h"
#include "ops/conv/convolve.h"
#include "ops/core/copy.h"
#include "ops/pointwise/epilogue.h"
#include "ops/simd/math/floats.h"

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
  const Attribute* format = c.attrs().find("format");
  require(c.dtype(input) == (format != nullptr ? DType::kUInt8 : kFloat),
          "packed weights are bytes if they have a format, and else floats");
  if (format != nullptr) {
    const simd::WeightLayout layout = weight_layout(*format);
    require(filters.method == ConvMethod::kDirect && filters.groups == 1 &&
                layout.format != simd::WeightFormat::kFloat32 &&
                layout.rows == filters.inputs() * filters.taps(),
            "the format ", *format, " does not suit these filters");
    unify(c.shape(input), {layout.bytes(filters.outputs())}, "the shape of the packed weights");
    return;
  }
  unify(c.shape(input), {filters.packed_floats()}, "the shape of the packed weights");
}

/// Checks the convolution in the middle of either op, and gives its output.
ImageDims filtered_dims(const ShapeContext& c, const ImageDims& x) {
  const Shape weights(c.attrs().get_ints("weightShape"));
  check_packed(c, kPacked, checked_filters(c.attrs(), weights));
  const ImageDims y = convolved_dims(c.attrs(), x, to_dims(weights));
  check_per_channel(c, kBias, y.channels);
  return y;
}

Dims packed_conv_shape(ShapeContext& c) {
  const ImageDims x = ImageDims::of(c, kX, kChannelsLast);
  if (c.has_input(kGate)) {
    require(is_plain_1x1(c.attrs()), "only a plain 1×1 convolution takes a gate");
    unify(c.shape(kGate), {x.batch, 1, 1, x.channels}, "the gate's shape");
  }
  return filtered_dims(c, x).joined(kChannelsLast);
}

/// The inputs and attributes of one of a block's 1×1 convolutions.
struct Names1x1 {
  Input packed;
  Input bias;
  std::string_view shape;
};
constexpr Names1x1 kExpanding{kExpansion, kExpansionBias, "expansionShape"};
constexpr Names1x1 kProjecting{kProjection, kProjectionBias, "projectionShape"};

ImageDims dims_after_1x1(const ShapeContext& c, const Names1x1& names, const ImageDims& x) {
  if (!c.has_input(names.packed)) return x;
  const Shape weights(c.attrs().get_ints(names.shape));
  require(weights.size() >= 3 && weights[0] > 0 && weights[1] > 0 &&
              element_count(weights) == weights[0] * weights[1],
          names.shape, " is ", weights, " but should be that of a 1×1 convolution");
  unify(x.channels, weights[1], "the number of channels");
  check_packed(c, names.packed, Filters(weights, 1));
  check_per_channel(c, names.bias, weights[0]);
  return {x.batch, weights[0], x.spatial};
}

Dims block_shape(ShapeContext& c) {
  require(is_depthwise(c.attrs()), "the method should be 'depthwise'");
  require(c.has_input(kProjection) == c.attrs().has(kProjecting.shape),
          "a projection and its shape go together");
  for (const std::string_view name : {"expansionEpilogue", "depthwiseEpilogue"})
    check_unary_epilogue(c.attrs(), name);
  const ImageDims expanded = dims_after_1x1(c, kExpanding, ImageDims::of(c, kX, kChannelsLast));
  return dims_after_1x1(c, kProjecting, filtered_dims(c, expanded)).joined(kChannelsLast);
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
  const Tensor copy = c.scratch_tensor(c.dtype(input), c.input(input).shape());
  copy_elements(c.input(input), copy);
  return copy.data<float>();
}

simd::Epilogue with_bias(KernelContext& c, Input bias, simd::Epilogue epilogue) {
  epilogue.bias = dense_data(c, bias);
  return epilogue;
}

struct PackedSettings {
  explicit PackedSettings(const KernelContext& c)
      : filters(filters_of(c.attrs(), c.attrs().get_ints("weightShape"))),
        window(make_window(c, kChannelsLast, filters.kernel)),
        pixel_stride(c.output().row_stride().value_or(0)) {
    if (const Attribute* format = c.attrs().find("format")) narrow = weight_layout(*format);
  }

  Convolution convolution(KernelContext& c, const simd::Epilogue& epilogue) const {
    return {window,
            filters,
            Images::of(c.input(), kChannelsLast),
            dense_data(c, kPacked),
            with_bias(c, kBias, epilogue),
            c.output().data<float>(),
            pixel_stride};
  }

  Filters filters;
  Window window;
  int64_t pixel_stride;
  std::optional<simd::WeightLayout> narrow;
};

struct BlockSettings : PackedSettings {
  explicit BlockSettings(const KernelContext& c)
      : PackedSettings(c),
        after_expansion(c.attrs().find_program("expansionEpilogue")),
        after_depthwise(c.attrs().find_program("depthwiseEpilogue")) {}

  ActivationProgram after_expansion;
  ActivationProgram after_depthwise;  ///< Before a projection.
};

void pack_filters(KernelContext& c) {
  auto* packed = c.output().data<float>();
  filters_of(c.attrs(), c.input().shape()).pack(c, c.input().data<float>(), packed);
  c.parallel_ranges(c.output().size(), kCheckpointWork, [&](int64_t begin, int64_t end, int) {
    simd::flush_subnormals(packed + begin, end - begin);
  });
}

void packed_kernel(KernelContext& c, const PackedSettings& settings, const simd::Epilogue& epilogue) {
  Convolution conv = settings.convolution(c, epilogue);
  conv.gate = dense_data(c, kGate);
  if (settings.narrow) conv.narrow = {&*settings.narrow, reinterpret_cast<const std::byte*>(conv.packed)};
  convolve(c, conv);
}

void block_kernel(KernelContext& c, const BlockSettings& settings, const simd::Epilogue& epilogue) {
  const bool projects = c.has_input(kProjection);
  const Conv1x1 expansion{
      dense_data(c, kExpansion), settings.filters.inputs(),
      with_bias(c, kExpansionBias, {.activation = settings.after_expansion.activation()})};
  const Conv1x1 projection{dense_data(c, kProjection), c.output().dim(-1),
                           with_bias(c, kProjectionBias, epilogue)};
  convolve_depthwise(
      c,
      settings.convolution(
          c, projects ? simd::Epilogue{.activation = settings.after_depthwise.activation()} : epilogue),
      c.has_input(kExpansion) ? &expansion : nullptr, projects ? &projection : nullptr);
}

/// Winograd's method finds the residual by the output's strides.
bool takes_strided_pixels(const StridedOutput& call) {
  const bool has_residual = call.inputs.size() > kGate + 1 && call.inputs[kGate + 1].defined();
  return !has_residual && !is_depthwise(call.attrs) && call.output.row_stride().has_value();
}

OpBuilder& declare_convolution(OpBuilder& op) {
  return window_attrs(op)
      .input("x", kFloat)
      .types(kT, {kFloat, DType::kUInt8})
      .input("packed", kT)
      .optional_input("bias", kFloat)
      .output("y", kFloat)
      .required_attr("weightShape", AttrType::kInts)
      .attr("groups", 1)
      .attr("method", "direct")
      .flops(conv_flops)
      .internal()
      .strided();
}

}  // namespace

bool packed_conv::is_depthwise(const Attributes& attrs) {
  return parse_method(attrs.get_string("method")) == ConvMethod::kDepthwise;
}

bool packed_conv::is_plain_1x1(const Attributes& attrs) {
  const std::span<const int64_t> weights = attrs.get_ints("weightShape");
  return parse_method(attrs.get_string("method")) == ConvMethod::kDirect && attrs.get_int("groups") == 1 &&
         weights.size() == 4 && weights[2] == 1 && weights[3] == 1 && all_equal(attrs, "strides", 1) &&
         all_equal(attrs, "pads", 0) && !attrs.has("format");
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
      .doc("conv(x * gate) + bias on channels-last images. Narrow weights have a `format`.")
      .optional_input("gate", kFloat)
      .optional_attr("format", AttrType::kInts)
      .shape(packed_conv_shape)
      .writes_strided(takes_strided_pixels)
      .epilogue([](const Attributes& attrs) { return !is_depthwise(attrs); })
      .in_place(kGate + 1)  // The residual.
      .cpu<WithEpilogue<PackedSettings, packed_kernel>>();
}

WEFT_DECLARE_OP(depthwiseBlock) {
  declare_convolution(op)
      .doc("A depthwise `packedConv` with a 1×1 expansion before it, a 1×1 projection after it, or both.")
      .optional_input("expansion", kFloat)
      .optional_input("expansionBias", kFloat)
      .optional_input("projection", kFloat)
      .optional_input("projectionBias", kFloat)
      .optional_attr(kExpanding.shape, AttrType::kInts)
      .optional_attr(kProjecting.shape, AttrType::kInts)
      .optional_attr("expansionEpilogue", AttrType::kProgram)
      .optional_attr("depthwiseEpilogue", AttrType::kProgram)
      .shape(block_shape)
      .epilogue([](const Attributes& attrs) { return attrs.has(kProjecting.shape); })
      .in_place(kBlockInputs)  // The residual.
      .cpu<WithEpilogue<BlockSettings, block_kernel>>();
}

}  // namespace weft
