#include <algorithm>
#include <array>
#include <cmath>

#include "ops/core/op.h"
#include "ops/vision/resize_axis.h"

namespace weft {
namespace {

constexpr int64_t kTapsPerTask = 1024;
constexpr double kCubicCoefficient = -0.75;

Dims sampled(ShapeContext& c) {
  const Dims& x = c.shape(0);
  require(x.size() >= 3, "the input has the shape ", x,
          "; expected a batch, channels and at least one more axis");
  const Dims grid = c.shape_of_rank(1, x.size());
  unify(grid.back(), x.size() - 2, "the number of coordinates in each point of the grid");
  Dims dims = {unify(grid[0], x[0], "the grid's batch size"), x[1]};
  dims.append(grid.slice(1, grid.size() - 1));
  return dims;
}

struct Tap {
  int64_t offset;
  double weight;
};

/// Turns a point into the elements of one channel that make its value.
class Sampler {
 public:
  Sampler(const Attributes& attrs, const Shape& image)
      : image_(image),
        width_(attrs.get_string("mode") == "nearest"  ? 1
               : attrs.get_string("mode") == "linear" ? 2
                                                      : 4),
        pads_zeros_(attrs.get_string("padding") == "zeros" || element_count(image) == 0),
        reflects_(attrs.get_string("padding") == "reflection"),
        aligns_corners_(attrs.get_bool("alignCorners")) {}

  int64_t most_taps() const { return element_count(Shape::filled(image_.size(), width_)); }

  /// The coordinates of `point` are innermost first. Returns the number of taps.
  template <class T>
  int64_t find_taps(const T* point, Tap* taps) const {
    int64_t count = 1;
    taps[0] = {0, 1};
    for (int axis = 0; axis < image_.size(); ++axis) {
      const int64_t size = image_[axis];
      std::array<Tap, 4> line;
      const int found = axis_taps(to_pixels(point[image_.size() - 1 - axis], size), size, line);
      for (int64_t i = count - 1; i >= 0; --i) {
        const Tap outer = taps[i];
        for (int j = 0; j < found; ++j)
          taps[i * found + j] = {outer.offset * size + line[j].offset, outer.weight * line[j].weight};
      }
      count *= found;
    }
    return count;
  }

 private:
  // In the grid's own precision, where a point that was meant to lie halfway between two pixels does.
  template <class T>
  double to_pixels(T coordinate, int64_t size) const {
    const auto length = static_cast<T>(size);
    return aligns_corners_ ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
  }

  // Where the padding takes position `x` from, which with zeros may be outside.
  double padded(double x, int64_t size) const {
    if (pads_zeros_) return x;
    const auto last = static_cast<double>(size - 1);
    const double low = aligns_corners_ ? 0 : -0.5;
    const double span = last - 2 * low;
    if (reflects_ && span > 0 && std::isfinite(x) && (x < 0 || x > last)) {
      x = low + span - std::abs(std::fmod(std::abs(x - low), 2 * span) - span);
    }
    return std::clamp(x, 0.0, last);
  }

  int axis_taps(double x, int64_t size, std::array<Tap, 4>& taps) const {
    if (std::isnan(x)) {
      taps[0] = {0, x};
      return size > 0 ? 1 : 0;
    }
    x = std::clamp(width_ == 4 ? x : padded(x, size), -0x1p50, 0x1p50);
    const double first = width_ == 1 ? std::nearbyint(x) : std::floor(x) - (width_ == 4 ? 1 : 0);
    int count = 0;
    for (int i = 0; i < width_; ++i) {
      const double distance = std::abs(first + i - x);
      const double weight = width_ == 1   ? 1
                            : width_ == 2 ? 1 - distance
                                          : cubic_weight(distance, kCubicCoefficient);
      const auto position = static_cast<int64_t>(width_ == 4 ? padded(first + i, size) : first + i);
      if (position >= 0 && position < size && weight != 0) taps[count++] = {position, weight};
    }
    return count;
  }

  Shape image_;
  int width_;
  bool pads_zeros_;
  bool reflects_;
  bool aligns_corners_;
};

// A task finds the taps of a run of points once, and applies them to every channel.
template <class T>
void grid_sample(KernelContext& c) {
  const Tensor& x = c.input(0);
  const Shape image = x.shape().slice(2, x.rank());
  const Sampler sampler(c.attrs(), image);
  const int64_t channels = x.dim(1);
  const int64_t pixels = element_count(image);
  const int64_t points = c.output().size() / (x.dim(0) * channels);
  const int64_t run = ceil_div(kTapsPerTask, sampler.most_taps());
  const int64_t runs = ceil_div(points, run);
  auto* all_taps = c.scratch<Tap>(run * sampler.most_taps() * c.threads());
  auto* all_ends = c.scratch<int64_t>(run * c.threads());
  c.parallel_for(x.dim(0) * runs, [&](int64_t task, int worker) {
    const int64_t item = task / runs;
    const int64_t first = task % runs * run;
    const int64_t count = std::min(run, points - first);
    Tap* taps = all_taps + worker * run * sampler.most_taps();
    int64_t* ends = all_ends + worker * run;
    const T* grid = c.input(1).data<T>() + (item * points + first) * image.size();
    for (int64_t i = 0, end = 0; i < count; ++i)
      ends[i] = end += sampler.find_taps(grid + i * image.size(), taps + end);
    for (int64_t plane = item * channels; plane < (item + 1) * channels; ++plane) {
      const T* source = x.data<T>() + plane * pixels;
      T* y = c.output().data<T>() + plane * points + first;
      for (int64_t i = 0, t = 0; i < count; ++i) {
        double sum = 0;
        for (; t < ends[i]; ++t) sum += taps[t].weight * source[taps[t].offset];
        y[i] = static_cast<T>(sum);
      }
    }
  });
}

}  // namespace

WEFT_DECLARE_OP(gridSample) {
  op.doc(
        "Samples `x` [batch, channels, sizes...] at the points of `grid` [batch, sizes..., coordinates]. "
        "Coordinates come innermost first and run from -1 to 1: between the centres of the corner pixels if "
        "`alignCorners`, else between their outer edges.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .input("grid", kT)
      .output("y", kT)
      .choice_attr("mode", {"linear", "nearest", "cubic"})
      .choice_attr("padding", {"zeros", "border", "reflection"})
      .attr("alignCorners", false)
      .shape(sampled)
      .widens_halves()
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), grid_sample, (c), WEFT_REAL_TYPES); });
}

}  // namespace weft
