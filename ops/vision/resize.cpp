#include <algorithm>
#include <array>

#include "ops/core/copy.h"
#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/vision/resize_axis.h"

namespace weft {
namespace {

constexpr int64_t kElementsPerTask = 16384;

/// The resizing of one axis, with its weights in the elements' dtype.
struct AxisPass {
  int axis;
  int64_t size;
  int64_t taps;
  std::vector<int64_t> positions;
  Tensor weights;
};

// `kTaps` is the number of taps if it is a common one, else 0. Fixed counts let the compiler unroll the sums
// and keep `kWidth` of them in vectors.
template <class T, int kTaps, int kWidth>
[[gnu::always_inline]] inline void blend(const T* x, int64_t step, const int64_t* positions, const T* weights,
                                         int64_t taps, T* y) {
  std::array<std::conditional_t<(kTaps > 0), T, double>, kWidth> sums{};  // Many taps would drift.
#pragma GCC unroll 4
  for (int64_t t = 0; t < (kTaps > 0 ? kTaps : taps); ++t) {
    const T* source = x + positions[t] * step;
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) sums[i] += weights[t] * source[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kWidth; ++i) y[i] = static_cast<T>(sums[i]);
}

// Computes the output positions [begin, end) of one [size, inner] slab.
template <class T, int kTaps>
void blend_slab(const AxisPass& pass, const T* x, int64_t inner, int64_t begin, int64_t end, T* y) {
  constexpr int kWidth = 16;
  const int64_t taps = kTaps > 0 ? kTaps : pass.taps;
  const int64_t* positions = pass.positions.data();
  const T* weights = pass.weights.data<T>();
  if (inner == 1) {
    for (int64_t i = begin; i < end; ++i)
      blend<T, kTaps, 1>(x, 1, positions + i * taps, weights + i * taps, taps, y + i);
    return;
  }
  for (int64_t i = begin; i < end; ++i) {
    int64_t j = 0;
    for (; j + kWidth <= inner; j += kWidth)
      blend<T, kTaps, kWidth>(x + j, inner, positions + i * taps, weights + i * taps, taps,
                              y + i * inner + j);
    for (; j < inner; ++j)
      blend<T, kTaps, 1>(x + j, inner, positions + i * taps, weights + i * taps, taps, y + i * inner + j);
  }
}

template <class T>
void interpolate(KernelContext& c, const AxisPass& pass, const Tensor& x, const Tensor& y) {
  const AxisSplit split(x.shape(), pass.axis);
  const auto slab = pass.taps == 2 ? blend_slab<T, 2> : pass.taps == 4 ? blend_slab<T, 4> : blend_slab<T, 0>;
  c.parallel_ranges(split.outer * pass.size, kElementsPerTask / split.inner / ceil_div(pass.taps, 4),
                    [&](int64_t begin, int64_t end, int) {
                      for (int64_t outer = begin / pass.size; outer * pass.size < end; ++outer) {
                        const int64_t first = outer * pass.size;
                        slab(pass, x.data<T>() + outer * split.length * split.inner, split.inner,
                             std::max<int64_t>(begin - first, 0), std::min(end - first, pass.size),
                             y.data<T>() + first * split.inner);
                      }
                    });
}

/// Picks along two neighbouring axes at once. A row that repeats is copied whole.
void pick_in_plane(KernelContext& c, const AxisPass& down, const AxisPass& across, const Tensor& x,
                   const Tensor& y) {
  const AxisSplit split(x.shape(), across.axis);
  const int64_t bytes = split.inner * element_size(x.dtype());
  const int64_t height = x.dim(down.axis);
  const int64_t row_bytes = across.size * bytes;
  c.parallel_ranges(
      y.byte_size() / row_bytes, kBytesPerTask / row_bytes + 4, [&](int64_t begin, int64_t end, int) {
        for (int64_t row = begin, previous = -1; row < end; ++row) {
          const int64_t source = row / down.size * height + down.positions[row % down.size];
          std::byte* target = y.bytes() + row * row_bytes;
          source == std::exchange(previous, source)
              ? copy_bytes(target - row_bytes, target, row_bytes)
              : take_blocks(x.bytes() + source * split.length * bytes, across.positions, bytes, target);
        }
      });
}

/// Every filter is separable, so the axes are resized one after the other.
class Resize final : public Kernel {
 public:
  explicit Resize(KernelContext& c) {
    for (const ResizedAxis& axis : axes_in_turn(c.attrs(), c.input().shape())) {
      Taps taps = make_taps(c.attrs(), axis);
      for (const int64_t position : taps.outside) outside_.emplace_back(axis.axis, position);
      if (changes_nothing(axis, taps)) continue;
      Tensor weights =
          taps.count > 1 ? from_floats(c.dtype(), {std::ssize(taps.weights)}, taps.weights) : Tensor();
      passes_.push_back({axis.axis, axis.to, taps.count, std::move(taps.positions), std::move(weights)});
    }
    if (!outside_.empty()) filler_ = from_floats(c.dtype(), {}, {c.attrs().get_float("extrapolation")});
  }

  void run(KernelContext& c) override {
    Tensor x = c.input();
    if (passes_.empty()) copy_elements(x, c.output());
    if (picks_in_plane()) {
      const int down = passes_[0].axis < passes_[1].axis ? 0 : 1;
      pick_in_plane(c, passes_[down], passes_[1 - down], x, c.output());
      return extrapolate(c.output());
    }
    for (const AxisPass& pass : passes_) {
      Shape shape = x.shape();
      shape[pass.axis] = pass.size;
      const Tensor y = &pass == &passes_.back() ? c.output() : c.scratch_tensor(x.dtype(), shape);
      if (pass.taps == 1) {
        take_along(c, x, pass.axis, pass.positions, y.bytes());
      } else {
        BUILD_SINGLE_SELECTOR(x.dtype(), interpolate, (c, pass, x, y), WEFT_REAL_TYPES);
      }
      x = y;
    }
    extrapolate(c.output());
  }

 private:
  bool picks_in_plane() const {
    return passes_.size() == 2 && passes_[0].taps == 1 && passes_[1].taps == 1 &&
           std::abs(passes_[0].axis - passes_[1].axis) == 1;
  }

  void extrapolate(const Tensor& y) const {
    const int64_t bytes = element_size(y.dtype());
    for (const auto& [axis, position] : outside_) {
      const AxisSplit split(y.shape(), axis);
      for (int64_t outer = 0; outer < split.outer; ++outer) {
        fill_elements(y.bytes() + (outer * split.length + position) * split.inner * bytes, split.inner,
                      filler_.bytes(), bytes);
      }
    }
  }

  std::vector<AxisPass> passes_;
  std::vector<std::pair<int, int64_t>> outside_;  // Each an axis of the output, and a position on it.
  Tensor filler_;
};

}  // namespace

WEFT_DECLARE_OP(resize) {
  op.doc(
        "Resamples `axes` (by default all) to `sizes`, or by `scales`, as ONNX's Resize does. `coordinates` "
        "maps output positions to input ones, `rounding` serves the mode \"nearest\", and `aspect` may hold "
        "`sizes` to one scale. \"tfCropAndResize\" reads `roi`, and gives `extrapolation` beyond the input.")
      .types(kT, kMovableTypes)
      .input("x", kT)
      .output("y", kT)
      .optional_attr("sizes", AttrType::kInts)
      .optional_attr("scales", AttrType::kFloats)
      .optional_attr("axes", AttrType::kInts)
      .choice_attr("mode", {"nearest", "linear", "cubic"})
      .choice_attr("coordinates", {"halfPixel", "halfPixelSymmetric", "pytorchHalfPixel", "alignCorners",
                                   "alignCornersFractional", "asymmetric", "tfHalfPixel", "tfCropAndResize"})
      .choice_attr("rounding", {"halfDown", "halfUp", "floor", "ceil"})
      .choice_attr("aspect", {"stretch", "notLarger", "notSmaller"})
      .attr("antialias", false)
      .attr("excludeOutside", false)
      .attr("cubicCoefficient", -0.75)
      .optional_attr("roi", AttrType::kFloats)
      .attr("extrapolation", 0.0)
      .shape(resized_shape)
      .along({"axes"})
      .widens_halves()
      .cpu<Resize>();
}

}  // namespace weft
