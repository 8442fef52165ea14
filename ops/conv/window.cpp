#include "ops/conv/window.h"

#include <algorithm>

namespace weft {
namespace {

/// Keeps products of two window parameters within 64 bits.
constexpr int64_t kLargestParameter = int64_t{1} << 30;

void check_list(const Attributes& attrs, std::string_view name, int per_axis, int rank, int64_t lowest) {
  if (!attrs.has(name)) return;
  const std::span<const int64_t> values = attrs.get_ints(name);
  require(std::ssize(values) == int64_t{per_axis} * rank, name, " is ", values, " but should have ",
          per_axis * rank, " entries for ", rank, " spatial axes");
  for (const int64_t value : values) {
    require(value >= lowest && value <= kLargestParameter, name, " is ", values,
            " but each entry should be from ", lowest, " to ", kLargestParameter);
  }
}

bool pads_to_same(const Attributes& attrs) { return attrs.get_string("autoPad") != "none"; }

void check_window(const Attributes& attrs, int rank, const Dims& kernel) {
  require(kernel.size() == rank, "the kernel ", kernel, " should have ", rank, " axes, one per spatial axis");
  for (const Dim size : kernel) {
    require(!size.known() || (size.value() >= 1 && size.value() <= kLargestParameter), "the kernel is ",
            kernel, " but each size should be from 1 to ", kLargestParameter);
  }
  if (all_known(kernel)) element_count(to_shape(kernel));
  check_list(attrs, "strides", 1, rank, 1);
  check_list(attrs, "dilations", 1, rank, 1);
  check_list(attrs, "pads", 2, rank, 0);
  if (!pads_to_same(attrs) || !attrs.has("pads")) return;
  for (const int64_t pad : attrs.get_ints("pads"))
    require(pad == 0, "pads is ", attrs.get_ints("pads"),
            " but autoPad also decides the padding; give only one");
}

int64_t entry(const Attributes& attrs, std::string_view name, int index, int64_t fallback) {
  return attrs.has(name) ? attrs.get_ints(name)[index] : fallback;
}

/// Splits padding between the two ends. The odd one goes after for "sameUpper", and otherwise before.
void share_padding(const Attributes& attrs, int64_t total, WindowAxis& axis) {
  const int64_t half = total / 2;
  axis.pad_before = attrs.get_string("autoPad") == "sameUpper" ? half : total - half;
  axis.pad_after = total - axis.pad_before;
}

Dim window_count(const WindowAxis& axis, Dim input, bool ceil_mode) {
  const int64_t slack = axis.pad_before + axis.pad_after - axis.extent() + axis.stride;
  if (!ceil_mode) return (input + slack) / axis.stride;
  // Rounding up adds a window, unless that would start in the padding after the input.
  const Dim count = (input + (slack + axis.stride - 1)) / axis.stride;
  if (!count.known()) return Dim::unknown();
  const bool starts_beyond = checked_mul(count.value() - 1, axis.stride) - axis.pad_before >= input.value();
  return starts_beyond ? count - 1 : count;
}

}  // namespace

WindowAxis given_axis(const Attributes& attrs, int axis, int rank, int64_t kernel) {
  return {.kernel = kernel,
          .stride = entry(attrs, "strides", axis, 1),
          .dilation = entry(attrs, "dilations", axis, 1),
          .pad_before = entry(attrs, "pads", axis, 0),
          .pad_after = entry(attrs, "pads", rank + axis, 0)};
}

bool Window::padded() const {
  return std::any_of(axes.begin(), axes.end(), [](const WindowAxis& axis) {
    return axis.pad_before > 0 || axis.source(axis.output - 1) + axis.extent() > axis.input;
  });
}

OpBuilder& window_attrs(OpBuilder& op) {
  return op.optional_attr("strides", AttrType::kInts)
      .optional_attr("pads", AttrType::kInts)
      .optional_attr("dilations", AttrType::kInts)
      .choice_attr("autoPad", {"none", "sameUpper", "sameLower"});
}

OpBuilder& transposed_window_attrs(OpBuilder& op) {
  return window_attrs(op)
      .optional_attr("outputPadding", AttrType::kInts)
      .optional_attr("outputShape", AttrType::kInts);
}

ImageDims ImageDims::of(const ShapeContext& c, int input, Layout layout) {
  const Dims& dims = c.shape(input);
  const int rank = dims.size();
  require(rank >= 3 && rank <= 2 + kMaxSpatialRank, "input '", c.op().input_port(input).name, "' has shape ",
          dims, " but should have 3 to 5 axes: two, and one to three spatial ones");
  if (layout == Layout::kChannelsFirst) return {dims[0], dims[1], dims.slice(2, rank)};
  return {dims[0], dims.back(), dims.slice(1, rank - 1)};
}

Dims ImageDims::joined(Layout layout) const {
  Dims dims{batch};
  dims.append(spatial);
  dims.insert(layout == Layout::kChannelsFirst ? 1 : dims.size(), channels);
  return dims;
}

Shape spatial_shape(const Tensor& images, Layout layout) {
  const int first = layout == Layout::kChannelsFirst ? 2 : 1;
  return images.shape().slice(first, first + images.rank() - 2);
}

Dims windowed_dims(const Attributes& attrs, const Dims& input, const Dims& kernel) {
  check_window(attrs, input.size(), kernel);
  const bool pools = attrs.has("ceilMode");
  const bool ceil_mode = pools && attrs.get_bool("ceilMode");
  Dims output;
  for (int i = 0; i < input.size(); ++i) {
    const WindowAxis axis = given_axis(attrs, i, input.size(), kernel[i].value());
    if (pads_to_same(attrs)) {
      output.push_back((input[i] + (axis.stride - 1)) / axis.stride);
      continue;
    }
    output.push_back(window_count(axis, input[i], ceil_mode));
    const int64_t fewest = pools || input[i] == 0 ? 0 : 1;
    require(!output[i].known() || output[i].value() >= fewest, "the window spans ", axis.extent(),
            " along spatial axis ", i, " but the input has only ", input[i], ", padded by ", axis.pad_before,
            " and ", axis.pad_after);
  }
  return output;
}

Window make_window(const Attributes& attrs, const Shape& input, const Shape& kernel, const Shape& output) {
  Window window;
  for (int i = 0; i < input.size(); ++i) {
    WindowAxis& axis = window.axes[kMaxSpatialRank - input.size() + i];
    axis = given_axis(attrs, i, input.size(), kernel[i]);
    axis.input = input[i];
    axis.output = output[i];
    if (pads_to_same(attrs))
      share_padding(attrs, std::max<int64_t>(0, (axis.output - 1) * axis.stride + axis.extent() - axis.input),
                    axis);
  }
  return window;
}

Window make_window(const KernelContext& c, Layout layout, const Shape& kernel) {
  return make_window(c.attrs(), spatial_shape(c.input(), layout), kernel, spatial_shape(c.output(), layout));
}

Dims transposed_dims(const Attributes& attrs, const Dims& input, const Dims& kernel) {
  check_window(attrs, input.size(), kernel);
  check_list(attrs, "outputPadding", 1, input.size(), 0);
  check_list(attrs, "outputShape", 1, input.size(), 1);
  Dims output;
  for (int i = 0; i < input.size(); ++i) {
    const WindowAxis axis = given_axis(attrs, i, input.size(), kernel[i].value());
    const Dim strided = input[i] * axis.stride;
    const int64_t growth =
        axis.extent() - axis.stride + entry(attrs, "outputPadding", i, 0) - axis.pad_before - axis.pad_after;
    if (attrs.has("outputShape")) {
      output.push_back(attrs.get_ints("outputShape")[i]);
    } else {
      output.push_back(pads_to_same(attrs) ? strided : strided + growth);
    }
    require(!output[i].known() || output[i].value() >= 0, "pads of ", axis.pad_before, " and ",
            axis.pad_after, " leave an output size of ", output[i], " along spatial axis ", i);
  }
  return output;
}

Window make_transposed_window(const Attributes& attrs, const Shape& input, const Shape& kernel,
                              const Shape& output) {
  Window window;
  for (int i = 0; i < input.size(); ++i) {
    WindowAxis& axis = window.axes[kMaxSpatialRank - input.size() + i];
    axis = given_axis(attrs, i, input.size(), kernel[i]);
    axis.input = output[i];
    axis.output = input[i];
    if (!pads_to_same(attrs) && !attrs.has("outputShape")) continue;
    // An output longer than the windows reach is extended at its end.
    const int64_t full = (input[i] - 1) * axis.stride + axis.extent() + entry(attrs, "outputPadding", i, 0);
    share_padding(attrs, std::max<int64_t>(0, full - output[i]), axis);
  }
  return window;
}

}  // namespace weft
