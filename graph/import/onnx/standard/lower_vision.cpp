#include <cctype>
#include <cmath>

#include "graph/import/onnx/lowering.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

std::string camel_case(std::string_view snake_case) {
  std::string name;
  for (size_t i = 0; i < snake_case.size(); ++i) {
    const auto letter = static_cast<unsigned char>(snake_case[i]);
    if (letter != '_')
      name += static_cast<char>(i > 0 && snake_case[i - 1] == '_' ? std::toupper(letter) : letter);
  }
  return name;
}

// Older opsets say "bilinear" and "bicubic", whatever the rank.
std::string_view interpolation_mode(const Lowering& n, std::string_view fallback) {
  const std::string_view mode = n.get_string("mode", fallback);
  return mode.starts_with("bi") ? mode.substr(2) : mode;
}

// Before opset 13 an input was left out by making it empty.
bool is_given(const Lowering& n, int index) {
  return n.has_input(index) && !(n.input(index).type().ranked && product(n.input(index).shape()) == 0);
}

// Integers are interpolated as floats, then rounded and held to their range.
Expr resample(Expr x, const Attributes& attrs) {
  const DType dtype = x.dtype();
  const bool only_moves =
      attrs.get_string("mode") == "nearest" && attrs.get_string("coordinates") != "tfCropAndResize";
  if (only_moves || !kIntegerTypes.contains(dtype)) return x.apply("resize", attrs);
  const int bits = element_bits(dtype) - (kSignedTypes.contains(dtype) ? 1 : 0);
  const Expr y = x.cast(bits <= 16 ? DType::kFloat32 : DType::kFloat64).apply("resize", attrs).apply("round");
  const double limit = std::ldexp(1, bits);
  return y.with("max", y.scalar(kSignedTypes.contains(dtype) ? -limit : 0))
      .with("min", y.scalar(std::floor(std::nextafter(limit, 0))))
      .cast(dtype);
}

Expr upsample(Lowering& n) {
  Attributes attrs = {
      {"mode", interpolation_mode(n, "nearest")}, {"coordinates", "asymmetric"}, {"rounding", "floor"}};
  if (!n.feed(attrs, "scales", 1, "scales"))
    attrs.set("scales", Floats{1, 1, n.get_float("height_scale"), n.get_float("width_scale")});
  return resample(n.input(), attrs);
}

// As Upsample, except that "nearest" rounds up on the axes that shrink.
Expr resize_of_opset_10(Lowering& n) {
  const Expr scales = n.input(1);
  const Expr one = scales.scalar(1);
  const bool may_shrink = !(scales.apply("reduceMin").number() >= 1.0);
  if (n.get_string("mode", "nearest") != "nearest" || !may_shrink) return upsample(n);
  const auto step = [](Expr x, Expr by, std::string_view rounding) {
    return x.apply("resize", {{"coordinates", "asymmetric"}, {"rounding", rounding}, {"scales", by.fed()}});
  };
  return step(step(n.input(), scales.with("min", one), "ceil"), scales.with("max", one), "floor");
}

std::string resize_coordinates(const Lowering& n, std::string_view transform) {
  if (transform == "tf_half_pixel_for_nn") return "tfHalfPixel";
  // Opset 19 brought fractional output lengths. PyTorch means whole ones, whatever opset it writes.
  if (transform == "align_corners" && n.opset() >= 19 && n.producer() != "pytorch")
    return "alignCornersFractional";
  return camel_case(transform);
}

Expr resize(Lowering& n) {
  if (n.opset() < 11) return resize_of_opset_10(n);
  const std::string_view transform = n.get_string("coordinate_transformation_mode", "half_pixel");
  const std::string_view rounding = n.get_string("nearest_mode", "round_prefer_floor");
  Attributes attrs = {{"mode", n.get_string("mode", "nearest")},
                      {"coordinates", resize_coordinates(n, transform)},
                      {"rounding", rounding == "round_prefer_floor"  ? "halfDown"
                                   : rounding == "round_prefer_ceil" ? "halfUp"
                                                                     : rounding},
                      {"aspect", camel_case(n.get_string("keep_aspect_ratio_policy", "stretch"))},
                      {"antialias", n.get_bool("antialias")},
                      {"excludeOutside", n.get_bool("exclude_outside")}};
  n.copy(attrs, "axes");
  n.copy(attrs, "cubicCoefficient", "cubic_coeff_a");
  n.copy(attrs, "extrapolation", "extrapolation_value");
  if (transform == "tf_crop_and_resize" && is_given(n, 1)) n.feed(attrs, "roi", 1);
  if (is_given(n, 3)) {
    n.feed(attrs, "sizes", 3);
  } else {
    n.feed(attrs, "scales", 2);
  }
  return resample(n.input(), attrs);
}

Expr grid_sample(Lowering& n) {
  const DType dtype = n.input(0).dtype();
  const DType grid_dtype = n.input(1).dtype();
  const bool wide = element_bits(dtype) == 64 || grid_dtype == DType::kFloat64;
  const DType common = dtype == grid_dtype ? dtype : wide ? DType::kFloat64 : DType::kFloat32;
  const Attributes attrs = {{"mode", interpolation_mode(n, "linear")},
                            {"padding", n.get_string("padding_mode", "zeros")},
                            {"alignCorners", n.get_bool("align_corners")}};
  return n.input(0).cast(common).with("gridSample", n.input(1).cast(common), attrs).cast(dtype);
}

// The positions from -1 to 1 of `length` pixels.
Expr pixel_centers(const Lowering& n, Expr length, DType dtype) {
  const Expr steps = n.add("range", {}, {{"stop", length.fed()}, {"dtype", dtype}});
  const Expr count = length.cast(dtype);
  if (!n.get_bool("align_corners")) return (2.0 * steps + 1.0) / count - 1.0;
  return 2.0 * steps / (count - 1.0).with("max", count.scalar(1)) - 1.0;
}

// The sum of theta's columns, each times one coordinate, the innermost first.
Expr affine_grid(Lowering& n) {
  const Expr size = n.input(1);
  const Expr theta = n.input(0).widened();
  const Dim length = size.type().static_shape() ? product(size.shape()) : theta.shape().back() + 1;
  const int64_t axes = length.value() - 2;
  require(axes == 2 || axes == 3, "'size' has ", length, " entries; expected 4 or 5");
  if (theta.type().ranked) unify(theta.shape(), {Dim::unknown(), axes, axes + 1}, "the shape of theta");
  Ints column_shape(axes + 2, 1);
  column_shape.front() = -1;
  column_shape.back() = axes;
  const auto column = [&](int64_t index) { return theta.slice(2, index, index + 1).reshape(column_shape); };
  Expr grid = column(axes);
  for (int64_t axis = 0; axis < axes; ++axis) {
    Ints shape(axes + 2, 1);
    shape[axis + 1] = -1;
    grid = grid + column(axes - 1 - axis) *
                      pixel_centers(n, size.slice(0, axis + 2, axis + 3), theta.dtype()).reshape(shape);
  }
  return grid.cast(n.input(0).dtype());
}

Expr roi_align(Lowering& n) {
  const std::string_view mode = n.get_string("mode", "avg");
  const std::string_view transform =
      n.get_string("coordinate_transformation_mode", n.opset() < 16 ? "output_half_pixel" : "half_pixel");
  require(transform == "half_pixel" || transform == "output_half_pixel",
          "'coordinate_transformation_mode' is ", quote(transform),
          "; expected 'half_pixel' or 'output_half_pixel'");
  return n.add("roiAlign", n.inputs(),
               {{"size", Ints{n.get_int("output_height", 1), n.get_int("output_width", 1)}},
                {"scale", n.get_float("spatial_scale", 1)},
                {"mode", mode == "avg" ? "average" : mode},
                {"samples", n.get_int("sampling_ratio", 0)},
                {"aligned", transform == "half_pixel"}});
}

Expr max_roi_pool(Lowering& n) {
  const Expr rois = n.input(1);
  const Expr images = rois.slice(1, 0, 1).squeeze(1).cast(DType::kInt64);
  return n.add("roiPool", {n.input(0), rois.slice(1, 1, INT64_MAX), images},
               {{"size", n.get_ints("pooled_shape")}, {"scale", n.get_float("spatial_scale", 1)}});
}

Expr non_max_suppression(Lowering& n) {
  Attributes attrs = {{"maxPerClass", 0}, {"centered", n.get_bool("center_point_box")}};
  if (is_given(n, 2)) n.feed(attrs, "maxPerClass", 2);
  if (is_given(n, 3)) n.feed(attrs, "iouThreshold", 3);
  if (is_given(n, 4)) n.feed(attrs, "scoreThreshold", 4);
  return n.add("nonMaxSuppression", {n.input(0), n.input(1)}, attrs);
}

}  // namespace

void register_vision(LoweringTable& table) {
  table.add("Resize", resize);
  table.add("Upsample", upsample);
  table.add("GridSample", grid_sample);
  table.add("AffineGrid", affine_grid);
  table.add("RoiAlign", roi_align);
  table.add("MaxRoiPool", max_roi_pool);
  table.add("NonMaxSuppression", non_max_suppression);
}

}  // namespace weft::onnx
