#include "ops/vision/resize_axis.h"

#include <algorithm>
#include <cmath>

#include "ops/core/tensor/type_lists.h"

namespace weft {
namespace {

constexpr double kLongestAxis = 0x1p53;

bool crops(const Attributes& attrs) { return attrs.get_string("coordinates") == "tfCropAndResize"; }

Shape named_axes(const Attributes& attrs, int rank) {
  Shape axes;
  if (!attrs.has("axes")) {
    while (axes.size() < rank) axes.push_back(axes.size());
    return axes;
  }
  axis_flags(attrs.get_ints("axes"), rank);  // Refuses a repeated axis.
  for (const int64_t axis : attrs.get_ints("axes")) axes.push_back(normalize_axis(axis, rank));
  return axes;
}

int64_t whole_length(double length) {
  require(length < kLongestAxis, "an axis would be ", length, " long");
  return static_cast<int64_t>(length);
}

// Scales are float32 in models, where 10 · 0.7 is 7. In double, the same factors fall short of 7.
double scaled_length(int64_t length, double scale) {
  const double product = static_cast<double>(length) * scale;
  return product < 0x1p24 ? static_cast<float>(product) : product;
}

void check_count(std::string_view name, size_t count, int64_t expected) {
  require(static_cast<int64_t>(count) == expected, "'", name, "' has ", count, " entries; expected ",
          expected);
}

void check_attributes(const ShapeContext& c, int axis_count) {
  const Attributes& attrs = c.attrs();
  require(attrs.has("sizes") != attrs.has("scales"), "expected exactly one of 'sizes' and 'scales'");
  require(kFloatTypes.contains(c.dtype()) || (attrs.get_string("mode") == "nearest" && !crops(attrs)),
          ErrorCode::kUnsupported, "interpolating or cropping needs floats, got ", c.dtype(),
          " (add a cast)");
  if (!crops(attrs) || !attrs.has("roi") || attrs.at("roi").fed()) return;
  check_count("roi", attrs.get_floats("roi").size(), int64_t{2} * axis_count);
  for (const double edge : attrs.get_floats("roi")) require(std::isfinite(edge), "'roi' holds ", edge);
}

void scale_axes(const Attributes& attrs, const Shape& axes, const Dims& from, Dims& to) {
  const auto scales = attrs.get_floats("scales");
  check_count("scales", scales.size(), axes.size());
  for (int i = 0; i < axes.size(); ++i) {
    const double scale = scales[i];
    require(scale > 0 && scale < kLongestAxis, "scales[", i, "] is ", scale, "; expected a positive number");
    const Dim size = from[axes[i]];
    if (size.known()) {
      to[axes[i]] = whole_length(scaled_length(size.value(), scale));
    } else if (scale == std::floor(scale)) {
      to[axes[i]] = size * whole_length(scale);
    }
  }
}

void size_axes(const ShapeContext& c, const Shape& axes, Dims& to) {
  const std::vector<Dim> sizes = c.symbolic_ints("sizes");
  check_count("sizes", sizes.size(), axes.size());
  for (int i = 0; i < axes.size(); ++i) {
    const Dim size = sizes[i];
    require(!size.known() || size.value() >= 0, "sizes[", i, "] is ", size, "; expected 0 or more");
    require(!(c.shape()[axes[i]] == 0) || !differs(size, 0), "axis ", axes[i],
            " is empty, and cannot grow to ", size);
  }
  if (c.attrs().get_string("aspect") == "stretch") {
    for (int i = 0; i < axes.size(); ++i) to[axes[i]] = sizes[i];
  } else {
    for (const ResizedAxis& axis : resized_axes(c.attrs(), to_shape(c.shape()))) to[axis.axis] = axis.to;
  }
}

// Gives every axis the smallest scale, or the largest.
void keep_aspect(std::vector<ResizedAxis>& axes, bool largest) {
  const ResizedAxis ruler = *std::min_element(axes.begin(), axes.end(), [&](const auto& a, const auto& b) {
    const double difference = a.numerator * b.denominator - b.numerator * a.denominator;
    return largest ? difference > 0 : difference < 0;
  });
  for (ResizedAxis& axis : axes) {
    axis.numerator = ruler.numerator;
    axis.denominator = ruler.denominator;
    axis.exact_length = static_cast<double>(axis.from) * ruler.numerator / ruler.denominator;
    axis.to = whole_length(axis.exact_length + 0.5);
  }
}

// Where output position `i` lies on the input's axis.
double source_coordinate(std::string_view transform, const ResizedAxis& axis, double i) {
  const auto last = static_cast<double>(axis.from - 1);
  const auto length = static_cast<double>(axis.to);
  const auto unscaled = [&](double x) { return x * axis.denominator / axis.numerator; };
  if (transform == "asymmetric") return unscaled(i);
  if (transform == "tfHalfPixel") return unscaled(i + 0.5);
  if (transform.starts_with("alignCorners")) {
    // When a scale shrinks, ONNX 1.22's conformance cases take the length before it is rounded down.
    const bool fractional = transform == "alignCornersFractional" && axis.numerator < axis.denominator;
    return axis.to > 1 ? i * last / ((fractional ? axis.exact_length : length) - 1) : 0;
  }
  if (transform == "tfCropAndResize") {
    // Dividing last keeps a whole coordinate whole, which rounding up or down depends on.
    const double span = (axis.roi_end - axis.roi_start) * last;
    return axis.roi_start * last + (axis.to > 1 ? i * span / (length - 1) : span / 2);
  }
  if (transform == "pytorchHalfPixel" && axis.to == 1) return 0;
  // The middles of the two axes meet. In this form too, a whole coordinate stays whole.
  if (transform == "halfPixelSymmetric") return last / 2 + unscaled(i - (length - 1) / 2);
  return unscaled(i + 0.5) - 0.5;
}

int64_t nearest_position(std::string_view rounding, const ResizedAxis& axis, double x) {
  // A float32 scale stands for the fraction that it is nearest to: 11 / 1.1 is 10, not just below.
  if (axis.denominator == 1 && std::abs(x) < 0x1p16) x = static_cast<float>(x);
  const double rounded = rounding == "floor"      ? std::floor(x)
                         : rounding == "ceil"     ? std::ceil(x)
                         : rounding == "halfDown" ? std::ceil(x - 0.5)
                                                  : std::floor(x + 0.5);
  return std::clamp<int64_t>(static_cast<int64_t>(rounded), 0, axis.from - 1);
}

// A linear or cubic filter, widened for antialiasing.
class Filter {
 public:
  Filter(const Attributes& attrs, const ResizedAxis& axis)
      : cubic_(attrs.get_string("mode") == "cubic"),
        excludes_outside_(attrs.get_bool("excludeOutside")),
        coefficient_(attrs.get_float("cubicCoefficient")),
        width_(attrs.get_bool("antialias") ? std::max(axis.denominator / axis.numerator, 1.0) : 1),
        radius_(static_cast<int64_t>(std::ceil((cubic_ ? 2 : 1) * width_))),
        length_(axis.from) {}

  int64_t tap_count() const { return 2 * radius_; }

  void append_taps(double x, Taps& taps) const {
    const auto left = static_cast<int64_t>(std::floor(x));
    double total = 0;
    for (int64_t position = left - radius_ + 1; position <= left + radius_; ++position) {
      const double distance = std::abs(static_cast<double>(position) - x) / width_;
      double weight = cubic_ ? cubic_weight(distance, coefficient_) : std::max(1 - distance, 0.0);
      if (excludes_outside_ && (position < 0 || position >= length_)) weight = 0;
      // An idle tap reads an element that counts anyway, so that an infinite neighbour does not spread.
      taps.positions.push_back(std::clamp<int64_t>(weight == 0 ? left : position, 0, length_ - 1));
      taps.weights.push_back(weight);
      total += weight;
    }
    for (double& weight : std::span(taps.weights).last(tap_count())) weight /= total;
  }

 private:
  bool cubic_;
  bool excludes_outside_;
  double coefficient_;
  double width_;
  int64_t radius_;
  int64_t length_;
};

}  // namespace

Dims resized_shape(ShapeContext& c) {
  const Dims& from = c.shape();
  if (c.attrs().has("axes") && c.attrs().at("axes").fed()) return Dims::filled(from.size(), Dim::unknown());
  const Shape axes = named_axes(c.attrs(), from.size());
  check_attributes(c, axes.size());
  Dims to = from;
  for (const int64_t axis : axes) to[axis] = Dim::unknown();
  try {
    c.attrs().has("scales") ? scale_axes(c.attrs(), axes, from, to) : size_axes(c, axes, to);
  } catch (const NotYetKnown&) {
    return to;
  }
  return to;
}

std::vector<ResizedAxis> resized_axes(const Attributes& attrs, const Shape& shape) {
  const Shape named = named_axes(attrs, shape.size());
  std::vector<ResizedAxis> axes(named.size());
  for (int i = 0; i < named.size(); ++i) {
    ResizedAxis& axis = axes[i];
    axis.axis = static_cast<int>(named[i]);
    axis.from = shape[axis.axis];
    if (attrs.has("scales")) {
      axis.numerator = attrs.get_floats("scales")[i];
      axis.exact_length = scaled_length(axis.from, axis.numerator);
    } else {
      axis.numerator = axis.exact_length = static_cast<double>(attrs.get_ints("sizes")[i]);
      axis.denominator = static_cast<double>(std::max<int64_t>(axis.from, 1));
    }
    axis.to = whole_length(axis.exact_length);
    if (!crops(attrs) || !attrs.has("roi")) continue;
    axis.roi_start = attrs.get_floats("roi")[i];
    axis.roi_end = attrs.get_floats("roi")[named.size() + i];
  }
  const std::string_view aspect = attrs.get_string("aspect");
  if (attrs.has("sizes") && aspect != "stretch" && !axes.empty()) keep_aspect(axes, aspect == "notSmaller");
  return axes;
}

Taps make_taps(const Attributes& attrs, const ResizedAxis& axis) {
  const std::string_view transform = attrs.get_string("coordinates");
  const bool cropping = crops(attrs);
  Taps taps;
  std::vector<double> coordinates;
  for (int64_t i = 0; i < axis.to; ++i) {
    const double x = source_coordinate(transform, axis, static_cast<double>(i));
    const bool inside = !cropping || (x >= 0 && x <= static_cast<double>(axis.from - 1));
    if (!inside) taps.outside.push_back(i);
    coordinates.push_back(inside ? x : 0);
  }
  const bool blurs = attrs.get_bool("antialias") && axis.numerator < axis.denominator;
  const auto is_whole = [](double x) { return x == std::floor(x); };
  if (attrs.get_string("mode") == "nearest" ||
      (!blurs && std::all_of(coordinates.begin(), coordinates.end(), is_whole))) {
    const std::string_view rounding = attrs.get_string("rounding");
    for (const double x : coordinates) taps.positions.push_back(nearest_position(rounding, axis, x));
    taps.weights.assign(axis.to, 1);
    return taps;
  }
  const Filter filter(attrs, axis);
  taps.count = filter.tap_count();
  for (const double x : coordinates) filter.append_taps(x, taps);
  return taps;
}

bool changes_nothing(const ResizedAxis& axis, const Taps& taps) {
  if (taps.count != 1 || axis.from != axis.to || !taps.outside.empty()) return false;
  for (int64_t i = 0; i < axis.to; ++i) {
    if (taps.positions[i] != i) return false;
  }
  return true;
}

std::vector<ResizedAxis> axes_in_turn(const Attributes& attrs, const Shape& shape) {
  std::vector<ResizedAxis> axes = resized_axes(attrs, shape);
  std::ranges::sort(axes, {}, [](const ResizedAxis& axis) {
    return axis.to < axis.from ? axis.axis : 2 * kMaxRank - axis.axis;
  });
  return axes;
}

}  // namespace weft
