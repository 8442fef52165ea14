// Pooling regions of interest into grids of one size.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/core/op.h"
#include "ops/index/indices.h"

namespace weft {
namespace {

// Along one side of one region. A region that needs more is far larger than any image.
constexpr int64_t kMostSamples = int64_t{1} << 16;
constexpr double kFarthestCorner = 0x1p40;

Dims pooled(ShapeContext& c) {
  const Dims x = c.shape_of_rank(0, 4);
  const Dims boxes = c.shape_of_rank(1, 2);
  unify(boxes[1], 4, "the number of coordinates in a box");
  const Dim count = unify(c.shape_of_rank(2, 1)[0], boxes[0], "the number of image indices");
  require(!(x[2] * x[3] == 0), "the images, of shape ", x, ", have no pixels");
  const auto size = c.attrs().get_ints("size");
  require(size.size() == 2 && size[0] > 0 && size[1] > 0, "'size' is ", size,
          "; expected a positive height and width");
  return {count, x[1], size[0], size[1]};
}

/// The inputs of either op, with every box and index checked.
template <class T>
struct Regions {
  explicit Regions(KernelContext& c)
      : x(c.input(0)),
        boxes(c.input(1).data<T>()),
        images(widened_indices(c, 2)),
        scale(static_cast<T>(c.attrs().get_float("scale"))) {
    for (int64_t box = 0; box < std::ssize(images); ++box) {
      require(images[box] >= 0 && images[box] < x.dim(0), "images[", box, "] is ", images[box],
              ", but the batch has ", x.dim(0));
      for (int i = 0; i < 4; ++i) {
        require(std::abs(corner(box, i)) < kFarthestCorner, "boxes[", box, ", ", i, "] scales to ",
                double{corner(box, i)}, ", which is no position in an image");
      }
    }
  }

  /// Left, top, right or bottom, in pixels.
  T corner(int64_t box, int i) const { return boxes[box * 4 + i] * scale; }
  const T* plane(int64_t box, int64_t channel) const {
    return x.data<T>() + (images[box] * x.dim(1) + channel) * x.dim(2) * x.dim(3);
  }

  const Tensor& x;
  const T* boxes;
  std::span<const int64_t> images;
  T scale;
};

/// A position between two pixels of an axis. Both weights are 0 outside the image.
template <class T>
struct Sample {
  int64_t low = 0;
  int64_t high = 0;
  T low_weight = 0;
  T high_weight = 0;
};

/// One side of a region, cut into bins of evenly spaced samples.
template <class T>
class Side {
 public:
  /// Side 0 is the height, and 1 the width.
  Side(const KernelContext& c, const Regions<T>& regions, int64_t box, int side)
      : pixels_(regions.x.dim(2 + side)), bins_(c.output().dim(2 + side)) {
    const bool aligned = c.attrs().get_bool("aligned");
    const T shift = aligned ? 0.5 : 0;
    start_ = regions.corner(box, 1 - side) - shift;
    const T length = regions.corner(box, 3 - side) - shift - start_;
    bin_length_ = (aligned ? length : std::max<T>(length, 1)) / static_cast<T>(bins_);
    const int64_t asked = c.attrs().get_int("samples");
    per_bin_ = asked > 0 ? asked : std::max<int64_t>(static_cast<int64_t>(std::ceil(bin_length_)), 0);
    require(per_bin_ <= kMostSamples / bins_, ErrorCode::kLimit, "box ", box, " needs ", bins_, " times ",
            per_bin_, " samples along one side; the limit is ", kMostSamples);
  }

  int64_t sample_count() const { return bins_ * per_bin_; }
  std::span<const Sample<T>> bin(int64_t index) const {
    return {samples_ + index * per_bin_, static_cast<size_t>(per_bin_)};
  }

  void place_samples(Sample<T>* samples) {
    samples_ = samples;
    for (int64_t bin = 0; bin < bins_; ++bin) {
      for (int64_t i = 0; i < per_bin_; ++i) {
        *samples++ = sample_at(start_ + static_cast<T>(bin) * bin_length_ +
                               (static_cast<T>(i) + T{0.5}) * bin_length_ / static_cast<T>(per_bin_));
      }
    }
  }

 private:
  Sample<T> sample_at(T position) const {
    if (position < -1 || position > static_cast<T>(pixels_)) return {};
    position = std::max<T>(position, 0);
    const auto low = static_cast<int64_t>(position);
    if (low >= pixels_ - 1) return {pixels_ - 1, pixels_ - 1, 1, 0};
    const T fraction = position - static_cast<T>(low);
    return {low, low + 1, 1 - fraction, fraction};
  }

  int64_t pixels_;
  int64_t bins_;
  int64_t per_bin_;
  T start_;
  T bin_length_;
  const Sample<T>* samples_ = nullptr;
};

// ONNX's maximum is over the four weighted corners of each sample, and not over their sums.
template <class T>
T pool_bin(const T* plane, int64_t width, std::span<const Sample<T>> rows, std::span<const Sample<T>> columns,
           bool maximum, WorkMeter& meter) {
  if (rows.empty() || columns.empty()) return 0;
  double result = maximum ? -std::numeric_limits<double>::infinity() : 0;
  for (const Sample<T>& row : rows) {
    const T* upper = plane + row.low * width;
    const T* lower = plane + row.high * width;
    for (const Sample<T>& column : columns) {
      const T a = row.low_weight * column.low_weight * upper[column.low];
      const T b = row.low_weight * column.high_weight * upper[column.high];
      const T c = row.high_weight * column.low_weight * lower[column.low];
      const T d = row.high_weight * column.high_weight * lower[column.high];
      result = maximum ? std::max<double>({result, a, b, c, d}) : result + ((a + b) + (c + d));
    }
    meter.add(4 * std::ssize(columns));
  }
  return static_cast<T>(maximum ? result : result / static_cast<double>(rows.size() * columns.size()));
}

template <class T>
void roi_align(KernelContext& c) {
  const Regions<T> regions(c);
  const Tensor& y = c.output();
  const bool maximum = c.attrs().get_string("mode") == "max";
  int64_t most_samples = 0;
  for (int64_t box = 0; box < y.dim(0); ++box) {
    most_samples = std::max(
        most_samples, Side(c, regions, box, 0).sample_count() + Side(c, regions, box, 1).sample_count());
  }
  auto* samples = c.scratch<Sample<T>>(most_samples * c.threads());
  c.parallel_for(y.dim(0), [&](int64_t box, int worker) {
    Side down(c, regions, box, 0);
    Side across(c, regions, box, 1);
    down.place_samples(samples + worker * most_samples);
    across.place_samples(samples + worker * most_samples + down.sample_count());
    WorkMeter meter;
    T* result = y.data<T>() + box * (y.size() / y.dim(0));
    for (int64_t channel = 0; channel < y.dim(1); ++channel) {
      const T* plane = regions.plane(box, channel);
      for (int64_t row = 0; row < y.dim(2); ++row) {
        for (int64_t column = 0; column < y.dim(3); ++column)
          *result++ = pool_bin(plane, regions.x.dim(3), down.bin(row), across.bin(column), maximum, meter);
      }
    }
  });
}

// The pixels [first, second) of one bin, in a box whose corners are rounded and both included.
template <class T>
std::pair<int64_t, int64_t> whole_pixels(const Regions<T>& regions, int64_t box, int side, int64_t bin,
                                         int64_t bins) {
  const int64_t start = std::llround(regions.corner(box, 1 - side));
  const int64_t length = std::max<int64_t>(std::llround(regions.corner(box, 3 - side)) - start + 1, 1);
  const auto inside = [&](int64_t offset) {
    return std::clamp<int64_t>(start + offset, 0, regions.x.dim(2 + side));
  };
  return {inside(checked_mul(bin, length) / bins), inside(ceil_div(checked_mul(bin + 1, length), bins))};
}

template <class T>
void roi_pool(KernelContext& c) {
  const Regions<T> regions(c);
  const Tensor& y = c.output();
  const int64_t bins = y.dim(2) * y.dim(3);
  const int64_t width = regions.x.dim(3);
  c.parallel_for(y.dim(0), [&](int64_t box, int) {
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto [top, bottom] = whole_pixels(regions, box, 0, bin / y.dim(3), y.dim(2));
      const auto [left, right] = whole_pixels(regions, box, 1, bin % y.dim(3), y.dim(3));
      for (int64_t channel = 0; channel < y.dim(1); ++channel) {
        const T* plane = regions.plane(box, channel);
        T largest = top < bottom && left < right ? plane[top * width + left] : 0;
        for (int64_t row = top; row < bottom; ++row) {
          for (int64_t column = left; column < right; ++column)
            largest = std::max(largest, plane[row * width + column]);
        }
        y.data<T>()[(box * y.dim(1) + channel) * bins + bin] = largest;
      }
      checkpoint(regions.x.dim(2) * regions.x.dim(3));
    }
  });
}

OpBuilder& region_ports(OpBuilder& op) {
  return op.types(kT, kFloatTypes)
      .types(kU, kIndexTypes)
      .input("x", kT)
      .input("boxes", kT)
      .input("images", kU)
      .output("y", kT)
      .required_attr("size", AttrType::kInts)
      .attr("scale", 1.0)
      .shape(pooled)
      .widens_halves();
}

}  // namespace

WEFT_DECLARE_OP(roiAlign) {
  region_ports(op)
      .doc(
          "Pools each box (left, top, right, bottom, times `scale`) of the image x[images[i]] to `size`, "
          "from `samples` bilinear samples along each side of a bin; 0 takes one for each pixel. With "
          "`aligned`, pixel centres lie at half-integers.")
      .choice_attr("mode", {"average", "max"})
      .attr("samples", 0)
      .attr("aligned", true)
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), roi_align, (c), WEFT_REAL_TYPES); });
}

WEFT_DECLARE_OP(roiPool) {
  region_ports(op)
      .doc(
          "Max-pools each box (left, top, right, bottom, times `scale`, rounded to pixels) of the image "
          "x[images[i]] to `size`. A bin outside the image gives 0.")
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), roi_pool, (c), WEFT_REAL_TYPES); });
}

}  // namespace weft
