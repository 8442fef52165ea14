#include "ops/conv/filters.h"

#include <algorithm>

#include "ops/core/loops/dispatch.h"
#include "ops/simd/conv/depthwise.h"
#include "ops/simd/conv/winograd.h"
#include "ops/simd/gemm/gemm.h"

namespace weft {
namespace {

constexpr std::array<std::string_view, 6> kMethodNames{"direct",    "mergedGroups", "depthwise",
                                                       "winograd2", "winograd4",    "planar"};

/// The depthwise and planar methods add all their terms in one float, which would drift over more.
constexpr int64_t kLongestPlainSum = 8192;

int64_t winograd_points(int size) { return int64_t{size + 2} * (size + 2); }

/// Each GEMM's matrix has a row per tap and input channel, in that order, and a column per output channel.
void pack_direct(KernelContext& c, const Filters& f, const float* weights, float* packed) {
  const int64_t merged = f.merged_groups();
  const int64_t width = simd::panel_width();
  const int64_t taps = f.taps();
  const int64_t depth = merged * f.group_inputs;
  const int64_t columns = merged * f.group_outputs;
  const int64_t panels = ceil_div(columns, width);
  const int64_t filter_size = f.group_inputs * taps;
  c.parallel_for(f.groups / merged * panels, [&](int64_t task, int) {
    float* panel = packed + task * taps * depth * width;
    const int64_t first = task % panels * width;
    const int64_t end = std::min(first + width, columns);
    if (merged > 1 || end - first < width) std::fill_n(panel, taps * depth * width, 0.0F);
    for (int64_t column = first; column < end;) {
      const int64_t group = column / f.group_outputs;
      const int64_t count = std::min(end, (group + 1) * f.group_outputs) - column;
      const float* filter = weights + (task / panels * columns + column) * filter_size;
      float* block = panel + group * f.group_inputs * width + column - first;
      if (taps == 1) simd::copy_matrix({filter, 1, filter_size}, f.group_inputs, count, block, width);
      for (int64_t input = 0; taps > 1 && input < f.group_inputs; ++input)
        simd::copy_matrix({filter + input * taps, 1, filter_size}, taps, count, block + input * width,
                          depth * width);
      column += count;
    }
  });
}

void pack_depthwise(const Filters& f, const float* weights, float* packed) {
  const int64_t lanes = simd::float_lanes();
  const int64_t filter_size = f.group_inputs * f.taps();
  for (int64_t next = 0; next < f.outputs(); next += lanes) {
    const float* first = weights + std::min(next, f.outputs() - lanes) * filter_size;
    simd::copy_matrix({first, 1, filter_size}, filter_size, lanes, packed + next * filter_size, lanes);
  }
}

/// The layout is [group][input channel][tap][output channel].
void pack_planar(const Filters& f, const float* weights, float* packed) {
  const int64_t terms = f.group_inputs * f.taps();
  for (int64_t first = 0; first < f.outputs() * terms; first += f.group_outputs * terms)
    simd::copy_matrix({weights + first, 1, terms}, terms, f.group_outputs, packed + first, f.group_outputs);
}

/// The layout is [chunk][point][panel][input channel][panel width]: the order in which it is used.
void pack_winograd(KernelContext& c, const Filters& f, const float* weights, float* packed) {
  const int64_t width = simd::panel_width();
  const int64_t inputs = f.inputs();
  const int64_t filter_size = inputs * f.taps();
  auto* scratch = c.scratch<float>(c.threads() * filter_size * width);
  c.parallel_ranges(f.outputs(), width, [&](int64_t first, int64_t end, int worker) {
    float* panel = scratch + worker * filter_size * width;
    simd::pack_panels({weights + first * filter_size, 1, filter_size}, filter_size, end - first, panel);
    const int64_t chunk = first / kWinogradChunk * kWinogradChunk;
    float* points = packed + (chunk * winograd_points(f.winograd_size()) + first - chunk) * inputs;
    simd::winograd_filters(f.winograd_size(), panel, inputs, points,
                           simd::packed_size(inputs, std::min(kWinogradChunk, f.outputs() - chunk)));
  });
}

/// The cost of convolving one image, in multiply-adds per pair of channels.
double estimated_cost(const Filters& f, ConvMethod method, int64_t height, int64_t width) {
  // Fetching a weight from memory takes as long as using it this many times, and the two overlap. Wider
  // vectors use it sooner, but fetch it no quicker.
  const double fetch = simd::float_lanes() == 16 ? 24 : 14;
  // Transforming one point of one channel, in or out.
  constexpr double kTransform = 9;
  if (method == ConvMethod::kDirect)
    return 9 * std::max(fetch, static_cast<double>(height) * static_cast<double>(width));
  const int size = method == ConvMethod::kWinograd2 ? 2 : 4;
  const double tiles =
      static_cast<double>(ceil_div(height, size)) * static_cast<double>(ceil_div(width, size));
  const double transforms =
      kTransform / static_cast<double>(f.inputs()) + kTransform / static_cast<double>(f.outputs());
  return static_cast<double>(winograd_points(size)) * (std::max(fetch, tiles) + tiles * transforms);
}

ConvMethod choose_for_3x3(const Filters& f, const Dims& output, double least_gain) {
  // Networks narrow their images as they widen their channels. That is the guess if the size is not known.
  const int64_t typical = std::max<int64_t>(7, 4096 / f.inputs());
  const int64_t height = output[0].known() ? output[0].value() : typical;
  const int64_t width = output[1].known() ? output[1].value() : typical;
  ConvMethod best = ConvMethod::kDirect;
  for (const ConvMethod method : {ConvMethod::kWinograd2, ConvMethod::kWinograd4}) {
    if (estimated_cost(f, method, height, width) < estimated_cost(f, best, height, width)) best = method;
  }
  const double gain =
      estimated_cost(f, ConvMethod::kDirect, height, width) / estimated_cost(f, best, height, width);
  return gain >= least_gain ? best : ConvMethod::kDirect;
}

/// The floats that the planar method stages for one output pixel's window, or for the step to the next.
double planar_footprint(const Filters& f, const Attributes& attrs) {
  auto floats = static_cast<double>(f.group_inputs);
  for (int axis = 0; axis < f.kernel.size(); ++axis) {
    const WindowAxis window = given_axis(attrs, axis, f.kernel.size(), f.kernel[axis]);
    floats *= static_cast<double>(window.stride) +
              static_cast<double>(window.kernel - 1) * static_cast<double>(window.dilation);
  }
  return floats;
}

/// Compares estimates of the cycles for one output pixel.
bool planes_beat_gemm(Filters f, ConvMethod products, const Attributes& attrs, const Dims& output) {
  const int rank = f.kernel.size();
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const auto size_of = [&](int axis) {
    return axis < output.size() && output[axis].known() ? real(output[axis].value()) : rank == 1 ? 4096 : 64;
  };
  const int lanes = simd::float_lanes();
  const double terms = real(f.group_inputs * f.taps());

  // A tile of one or two vectors has too few sums for its loads.
  f.method = products;
  const int64_t columns = f.merged_groups() * f.group_outputs;
  const int64_t vectors = ceil_div(columns, lanes);
  const double per_term = std::max(0.56 * real(vectors), lanes == 16 ? 0.6 + 0.35 * real(vectors) : 0.75);
  const double by_products = real(f.groups / f.merged_groups()) *
                             (terms * real(f.merged_groups()) * per_term + (columns % lanes != 0 ? 12 : 6));

  double pixels = 1;
  double phases = 1;
  for (int axis = 0; axis < rank; ++axis) {
    pixels *= std::max(size_of(axis), 1.0);
    phases *= real(given_axis(attrs, axis, rank, f.kernel[axis]).stride);
  }
  const WindowAxis last = given_axis(attrs, rank - 1, rank, f.kernel[rank - 1]);
  const double width = std::max(size_of(rank - 1), 1.0);
  const double halo = 1 + real((last.extent() - 1) / last.stride) / width;
  const double per_vector = f.group_outputs == 1 ? 1.1 : f.group_outputs == 2 ? 0.7 : 0.6;
  const double sums = real(f.outputs()) * terms * per_vector / lanes * (halo + 64 / pixels);
  const double moves = 0.45 * (real(f.inputs()) * phases * halo + real(f.outputs())) +
                       phases * (80 + 8 * real(f.inputs())) / width;
  return sums + moves + (1000 + 3 * terms) / pixels < 0.9 * by_products;
}

}  // namespace

bool all_equal(const Attributes& attrs, std::string_view name, int64_t value) {
  if (!attrs.has(name)) return true;
  const std::span<const int64_t> values = attrs.get_ints(name);
  return std::count(values.begin(), values.end(), value) == std::ssize(values);
}

std::string_view method_name(ConvMethod method) { return kMethodNames[static_cast<size_t>(method)]; }

ConvMethod parse_method(std::string_view name) {
  const auto* found = std::find(kMethodNames.begin(), kMethodNames.end(), name);
  if (found == kMethodNames.end())
    fail("method is ", quote(name), " but should be one of ", quote_all(kMethodNames));
  return static_cast<ConvMethod>(found - kMethodNames.begin());
}

Filters::Filters(std::span<const int64_t> weights, int64_t group_count, ConvMethod conv_method)
    : groups(group_count),
      group_inputs(weights[1]),
      group_outputs(weights[0] / group_count),
      kernel(weights.subspan(2)),
      method(conv_method) {}

bool Filters::allow(ConvMethod candidate, const Attributes& attrs) const {
  const int lanes = simd::float_lanes();
  switch (candidate) {
    case ConvMethod::kDirect: return true;
    case ConvMethod::kPlanar:
      return taps() <= kLongestPlainSum / group_inputs && planar_footprint(*this, attrs) <= 1 << 15;
    case ConvMethod::kMergedGroups: return groups > 1 && group_outputs * 2 <= lanes;
    case ConvMethod::kDepthwise:
      return group_inputs == group_outputs && simd::fits_depthwise(group_inputs) && outputs() >= lanes &&
             kernel.size() <= 2 && taps() <= kLongestPlainSum / group_inputs;
    case ConvMethod::kWinograd2:
    case ConvMethod::kWinograd4:
      return groups == 1 && kernel == Shape{3, 3} && group_inputs % lanes == 0 &&
             group_outputs % lanes == 0 && all_equal(attrs, "strides", 1) && all_equal(attrs, "dilations", 1);
  }
  return false;
}

int64_t Filters::merged_groups() const {
  if (method != ConvMethod::kMergedGroups) return 1;
  int64_t merged = std::min(groups, std::max<int64_t>(1, simd::float_lanes() / group_outputs));
  while (groups % merged != 0) --merged;
  return merged;
}

int64_t Filters::packed_floats() const {
  if (method == ConvMethod::kPlanar) return element_count({outputs(), group_inputs, taps()});
  if (method == ConvMethod::kDepthwise)
    return element_count({round_up(outputs(), simd::float_lanes()), group_inputs, taps()});
  const int64_t columns = round_up(merged_groups() * group_outputs, simd::panel_width());
  return element_count({inputs(), winograd() ? winograd_points(winograd_size()) : taps(), columns});
}

void Filters::pack(KernelContext& c, const float* weights, float* packed) const {
  switch (method) {
    case ConvMethod::kDirect:
    case ConvMethod::kMergedGroups: return pack_direct(c, *this, weights, packed);
    case ConvMethod::kPlanar: return pack_planar(*this, weights, packed);
    case ConvMethod::kDepthwise: return pack_depthwise(*this, weights, packed);
    case ConvMethod::kWinograd2:
    case ConvMethod::kWinograd4: return pack_winograd(c, *this, weights, packed);
  }
}

void Filters::unmerge(const float* packed, float* direct) const {
  const int64_t merged = merged_groups();
  const int64_t width = simd::panel_width();  // Merged groups fit in one panel.
  const int64_t rows = taps() * group_inputs;
  std::fill_n(direct, groups * rows * width, 0.0F);
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t merged_row =
          ((group / merged * taps() + row / group_inputs) * merged + group % merged) * group_inputs +
          row % group_inputs;
      std::copy_n(packed + merged_row * width + group % merged * group_outputs, group_outputs,
                  direct + (group * rows + row) * width);
    }
  }
}

ConvMethod choose_method(const Filters& filters, const Attributes& attrs, const Dims& output,
                         double least_gain) {
  if (filters.groups > 1 && filters.allow(ConvMethod::kDepthwise, attrs)) return ConvMethod::kDepthwise;
  if (filters.allow(ConvMethod::kWinograd4, attrs)) return choose_for_3x3(filters, output, least_gain);
  const ConvMethod products =
      filters.allow(ConvMethod::kMergedGroups, attrs) ? ConvMethod::kMergedGroups : ConvMethod::kDirect;
  // Wider 1×1 convolutions gain more by fusing with their neighbours.
  const bool is_narrow = filters.group_outputs <= (filters.taps() > 1 ? 3 * simd::float_lanes() : 4);
  return is_narrow && filters.allow(ConvMethod::kPlanar, attrs) &&
                 planes_beat_gemm(filters, products, attrs, output)
             ? ConvMethod::kPlanar
             : products;
}

ImageDims convolved_dims(const Attributes& attrs, const ImageDims& x, const Dims& weights) {
  require(weights.size() == x.spatial.size() + 2, "the weights have shape ", weights, " but should have ",
          x.spatial.size() + 2, " axes, like the input");
  const int64_t groups = attrs.get_int("groups");
  require(groups >= 1, "groups is ", groups, " but should be at least 1");
  require(!differs(x.channels, weights[1] * groups), "the input has ", x.channels,
          " channels but weights of shape ", weights, " with groups = ", groups, " take ",
          weights[1] * groups);
  require(!weights[0].known() || weights[0].value() % groups == 0, "the weights have ", weights[0],
          " output channels, which do not divide into ", groups, " groups");
  return {x.batch, weights[0], windowed_dims(attrs, x.spatial, weights.slice(2, weights.size()))};
}

void check_per_channel(const ShapeContext& c, int input, Dim channels) {
  if (!c.has_input(input) || !c.input(input).ranked) return;
  const Dims& dims = c.shape(input);
  require(dims.size() == 1 && !differs(dims[0], channels), "input '", c.op().input_port(input).name,
          "' has shape ", dims, " but should be [", channels, "], one value per channel");
}

double count_of(const Dims& dims) { return static_cast<double>(product(dims).value()); }

}  // namespace weft
