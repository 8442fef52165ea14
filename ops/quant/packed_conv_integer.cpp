// What passes make of integer convolutions: channels-last, on packed weights, with the rescaling after them.
#include <algorithm>

#include "ops/conv/filters.h"
#include "ops/core/loops/strided.h"
#include "ops/quant/integer_convolution.h"
#include "ops/quant/integer_layer.h"
#include "ops/simd/integer/integer_depthwise.h"

namespace weft::integer_layer {
namespace {

Shape stated_weights(const Attributes& attrs) { return Shape(attrs.get_ints("weightShape")); }

Dims convolved_shape(const ShapeContext& c) {
  require(element_count(stated_weights(c.attrs())) > 0, "the weights are empty");
  return convolved_dims(c.attrs(), ImageDims::of(c, kX, kChannelsLast), to_dims(stated_weights(c.attrs())))
      .joined(kChannelsLast);
}

double convolution_flops(const ShapeContext& c) {
  return 2 * count_of(c.output().shape()) * count_of(to_dims(c.attrs().get_ints("weightShape").subspan(1)));
}

Dims packed_conv_shape(const ShapeContext& c) {
  const Dims y = convolved_shape(c);
  const IntegerFilters filters(stated_weights(c.attrs()), c.attrs().get_int("groups"));
  unify(c.shape(kWeights), {filters.products, packing_of(c.attrs(), filters.rows(), filters.outputs).bytes},
        "the shape of the packed weights");
  return y;
}

struct ConvSettings {
  explicit ConvSettings(const KernelContext& c)
      : filters(stated_weights(c.attrs()), c.attrs().get_int("groups")),
        packing(packing_of(c.attrs(), filters.rows(), filters.outputs)),
        window(make_window(c, kChannelsLast, filters.kernel)),
        output(c) {}

  IntegerFilters filters;
  simd::IntegerPacking packing;
  Window window;
  Output output;
};

void convolve_packed(KernelContext& c, const ConvSettings& s, const simd::Epilogue& epilogue) {
  const std::byte* packed = c.input(kWeights).bytes();
  for (int64_t problem = 0; problem < s.filters.products; ++problem)
    check_packed(s.packing, packed + problem * s.packing.bytes);
  convolve_integers(
      c, {s.window, s.filters, s.packing, packed, c.input(kX), zero_point_of(c), s.output.bind(c, epilogue)});
}

Dims depthwise_shape(ShapeContext& c) {
  const Dims y = convolved_shape(c);
  const Shape weights = stated_weights(c.attrs());
  require(weights.size() <= 4 && weights[1] == 1 && weights[0] == c.attrs().get_int("groups"),
          "weights of shape ", weights, " are not those of a depthwise convolution");
  const simd::DepthwiseFilters filters{weights[0], weights.size() == 4 ? weights[2] : 1, weights.back()};
  require(
      simd::fits_integer_depthwise({.kernel = filters.height}, given_axis(c.attrs(), weights.size() - 3,
                                                                          weights.size() - 2, filters.width)),
      "the window is too large");
  unify(c.shape(kWeights), {filters.packed_bytes()}, "the shape of the packed weights");
  unify(product(c.shape(kZeroPoint)), 1, "the number of zero points");
  return y;
}

struct DepthwiseSettings {
  explicit DepthwiseSettings(const KernelContext& c)
      : window(make_window(c, kChannelsLast, Shape(c.attrs().get_ints("weightShape").subspan(2)))),
        levels(levels_of(c.attrs().at("levels"))) {}

  Window window;
  simd::Levels levels;
};

void convolve_depthwise(KernelContext& c, const DepthwiseSettings& s) {
  constexpr int64_t kOutputsPerTask = 32768;
  const WindowAxis& height = s.window.axes[1];
  const WindowAxis& width = s.window.axes[2];
  const int64_t channels = c.output().dim(-1);
  std::array<uint8_t, 64> padding{};
  padding.fill(*c.input(kZeroPoint).data<uint8_t>());
  c.parallel_ranges(
      c.output().dim(0) * height.output, kOutputsPerTask / (width.output * channels),
      [&](int64_t row, int64_t end, int /*worker*/) {
        while (row < end) {
          const int64_t image = row / height.output;
          const int64_t first = row % height.output;
          const int64_t count = std::min(end - row, height.output - first);
          simd::convolve_integer_depthwise(
              {.vertical = height,
               .horizontal = width,
               .channels = channels,
               .input = c.input(kX).data<uint8_t>() + image * s.window.input_pixels() * channels,
               .input_is_signed = c.dtype(kX) == DType::kInt8,
               .padding = padding.data(),
               .packed = c.input(kWeights).bytes(),
               .levels = s.levels,
               .is_signed = c.output().dtype() == DType::kInt8,
               .output = c.output().data<uint8_t>() + image * s.window.output_pixels() * channels,
               .first_row = first,
               .end_row = first + count});
          row += count;
        }
      });
}

OpBuilder& declare_filters(OpBuilder& op) {
  return window_attrs(op)
      .attr("groups", 1)
      .required_attr("weightShape", AttrType::kInts)
      .flops(convolution_flops);
}

}  // namespace
}  // namespace weft::integer_layer

namespace weft {

WEFT_DECLARE_OP(packedConvInteger) {
  integer_layer::declare(integer_layer::declare_filters(op))
      .doc("convInteger on channels-last images, with packed weights that had the shape `weightShape`.")
      .shape([](ShapeContext& c) { return integer_layer::infer(c, integer_layer::packed_conv_shape); })
      .cpu<WithEpilogue<integer_layer::ConvSettings, integer_layer::convolve_packed>>();
}

WEFT_DECLARE_OP(depthwiseInteger) {
  integer_layer::declare_filters(op)
      .doc(
          "A depthwise `packedConvInteger` from bytes to bytes. Its scales and bias are packed with its "
          "weights.")
      .internal()
      .types(kT, kByteTypes)
      .types(kU, kByteTypes)
      .input("x", kT)
      .input("weights", DType::kUInt8)
      .input("zeroPoint", kT)
      .output("y", from_attr("codes", kU))
      .required_attr("codes", AttrType::kDType)
      .required_attr("levels", AttrType::kInts)
      .shape(integer_layer::depthwise_shape)
      .cpu<integer_layer::DepthwiseSettings, integer_layer::convolve_depthwise>();
}

}  // namespace weft
