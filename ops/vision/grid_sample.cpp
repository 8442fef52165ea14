#include <algorithm>
#include <array>

#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/vision/grid_sampler.h"

namespace weft {
namespace {

constexpr int64_t kTapsPerTask = 1024;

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

using Sampler = GridSampler<double>;
using Tap = Sampler::Tap;

// The elements of one channel that make a point's value. Returns their number.
template <class T>
int64_t find_taps(const Sampler& sampler, const T* point, Tap* taps) {
  int64_t count = 1;
  taps[0] = {0, 1};
  for (int axis = 0; axis < sampler.image().size(); ++axis) {
    std::array<Tap, Sampler::kMostAxisTaps> line;
    const int found = sampler.axis_taps(point, axis, line.data());
    for (int64_t i = count - 1; i >= 0; --i) {
      const Tap outer = taps[i];
      for (int j = 0; j < found; ++j)
        taps[i * found + j] = {outer.offset * sampler.image()[axis] + line[j].offset,
                               outer.weight * line[j].weight};
    }
    count *= found;
  }
  return count;
}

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
    // Beyond the baseline, rounding is an instruction and not a call.
    vectorized([=, &sampler, rank = image.size()] {
      for (int64_t i = 0, end = 0; i < count; ++i)
        ends[i] = end += find_taps(sampler, grid + i * rank, taps + end);
    });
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
