// Pooling regions of interest into grids of one size.
#include "ops/vision/roi.h"

#include <algorithm>

#include "ops/core/op.h"
#include "ops/index/indices.h"

namespace weft {
namespace {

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
struct Regions : roi::Boxes<T> {
  explicit Regions(KernelContext& c) : roi::Boxes<T>(c), x(c.input(0)), images(widened_indices(c, 2)) {
    for (int64_t box = 0; box < std::ssize(images); ++box) {
      require(images[box] >= 0 && images[box] < x.dim(0), "images[", box, "] is ", images[box],
              ", but the batch has ", x.dim(0));
      for (int i = 0; i < 4; ++i) {
        require(this->is_position(box, i), "boxes[", box, ", ", i, "] scales to ",
                double{this->corner(box, i)}, ", which is no position in an image");
      }
    }
  }

  const T* plane(int64_t box, int64_t channel) const {
    return x.data<T>() + (images[box] * x.dim(1) + channel) * x.dim(2) * x.dim(3);
  }

  const Tensor& x;
  std::span<const int64_t> images;
};

template <class T>
int64_t sample_count(const roi::Side<T>& side, int64_t box) {
  require(side.fits(), ErrorCode::kLimit, "box ", box, " needs ", side.bins, " times ", side.per_bin,
          " samples along one side; the limit is ", roi::kMostSamples);
  return side.bins * side.per_bin;
}

// Returns where they end.
template <class T>
roi::Sample<T>* place_samples(const roi::Side<T>& side, roi::Sample<T>* samples) {
  for (int64_t bin = 0; bin < side.bins; ++bin) {
    for (int64_t i = 0; i < side.per_bin; ++i) *samples++ = side.sample(bin, i);
  }
  return samples;
}

template <class T>
void roi_align(KernelContext& c) {
  const Regions<T> regions(c);
  const Tensor& y = c.output();
  const bool maximum = c.attrs().get_string("mode") == "max";
  const int64_t width = regions.x.dim(3);
  int64_t most_samples = 0;
  for (int64_t box = 0; box < y.dim(0); ++box)
    most_samples = std::max(
        most_samples, sample_count(regions.side(box, 0), box) + sample_count(regions.side(box, 1), box));
  auto* samples = c.scratch<roi::Sample<T>>(most_samples * c.threads());
  c.parallel_for(y.dim(0), [&](int64_t box, int worker) {
    const roi::Side<T> down = regions.side(box, 0);
    const roi::Side<T> across = regions.side(box, 1);
    roi::Sample<T>* rows = samples + worker * most_samples;
    roi::Sample<T>* columns = place_samples(down, rows);
    place_samples(across, columns);
    WorkMeter meter;
    const auto pool_bin = [&](const T* plane, int64_t row, int64_t column) {
      roi::Bin<double> bin(maximum);
      for (int64_t i = row * down.per_bin; i < (row + 1) * down.per_bin; ++i) {
        for (int64_t j = column * across.per_bin; j < (column + 1) * across.per_bin; ++j)
          bin.add(plane, width, rows[i], columns[j]);
        meter.add(4 * across.per_bin);
      }
      return static_cast<T>(bin.result(down.per_bin * across.per_bin));
    };
    T* result = y.data<T>() + box * (y.size() / y.dim(0));
    for (int64_t channel = 0; channel < y.dim(1); ++channel) {
      const T* plane = regions.plane(box, channel);
      for (int64_t row = 0; row < down.bins; ++row) {
        for (int64_t column = 0; column < across.bins; ++column) *result++ = pool_bin(plane, row, column);
      }
    }
  });
}

template <class T>
void roi_pool(KernelContext& c) {
  const Regions<T> regions(c);
  const Tensor& y = c.output();
  const int64_t bins = y.dim(2) * y.dim(3);
  c.parallel_for(y.dim(0), [&](int64_t box, int) {
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto pixels = regions.whole_pixels(box, bin / y.dim(3), bin % y.dim(3));
      for (int64_t channel = 0; channel < y.dim(1); ++channel)
        y.data<T>()[(box * y.dim(1) + channel) * bins + bin] = pixels.largest(regions.plane(box, channel));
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
