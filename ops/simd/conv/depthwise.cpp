#include "ops/simd/conv/depthwise.h"

#include <algorithm>
#include <bit>

#include "ops/core/loops/checkpoint.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/conv/depthwise.cpp"
#include "ops/simd/tile-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

/// Neighbouring outputs that are summed together, sharing their loads.
constexpr int kPixels = 8;

/// A run of up to kPixels outputs in one row.
struct Run {
  int64_t origin;  ///< The offset of the first window's left column, in the first kernel row that exists.
  int64_t column;  ///< That column's position in the input; negative within the padding.
  int64_t kernel_rows;
  const float* weights;
  int64_t pixels;
  float* output;
};

// Four ways to read one member of each group in a vector of channels, into all the lanes of that group.

struct SingleChannels {
  static int64_t members(const Depthwise& /*p*/) { return 1; }
  HWY_INLINE SingleChannels(int64_t /*group*/, int64_t /*member*/) {}
  HWY_INLINE Vector operator()(const float* channels) const { return load(channels); }
};

struct WholeVectorGroup {
  static int64_t members(const Depthwise& /*p*/) { return kLanes; }
  HWY_INLINE WholeVectorGroup(int64_t /*group*/, int64_t index) : member(index) {}
  HWY_INLINE Vector operator()(const float* channels) const { return splat(channels[member]); }
  int64_t member;
};

/// Groups that lie within 128 bits, which one cheap shuffle reaches.
struct NarrowGroups {
  using Ints = hn::ScalableTag<int32_t>;

  static int64_t members(const Depthwise& p) { return p.group; }
  HWY_INLINE NarrowGroups(int64_t group, int64_t member) {
    const Ints d;
    const auto first = hn::And(hn::Iota(d, 0), hn::Set(d, static_cast<int32_t>(4 - group)));
    const auto lane = hn::Add(first, hn::Set(d, static_cast<int32_t>(member)));
    bytes = hn::Add(hn::Mul(lane, hn::Set(d, 0x04040404)), hn::Set(d, 0x03020100));
  }
  HWY_INLINE Vector operator()(const float* channels) const {
    return hn::BitCast(Tag(), hn::TableLookupBytes(hn::BitCast(Ints(), load(channels)), bytes));
  }
  hn::Vec<Ints> bytes;
};

/// Groups of half a vector, where that is more than 128 bits.
struct HalfVectorGroups {
  static int64_t members(const Depthwise& /*p*/) { return kLanes / 2; }
  HWY_INLINE HalfVectorGroups(int64_t /*group*/, int64_t index) : member(index) {}
  HWY_INLINE Vector operator()(const float* channels) const {
    return hn::IfThenElse(hn::FirstN(Tag(), kLanes / 2), splat(channels[member]),
                          splat(channels[kLanes / 2 + member]));
  }
  int64_t member;
};

/// Adds one kernel row to the sums. Each input is read once, and used by every window that covers it.
template <class ReadChannels, int kTaps, int kStride, bool kInside>
struct SlidingRow {
  using Read = ReadChannels;

  HWY_INLINE SlidingRow(const Depthwise& p, const Run& run) : pixel_stride(p.input_pixel_stride) {
    const auto below = [&](int64_t limit) {
      return (1U << std::clamp<int64_t>(limit - run.column, 0, kSpan)) - 1;
    };
    exists = below(p.horizontal.input) & ~below(0);
  }

  HWY_INLINE void add(const Read& read, const float* input, int64_t at, const float* weights,
                      Vector* sums) const {
    Vector taps[kTaps];
    WEFT_UNROLLED for (int t = 0; t < kTaps; ++t) taps[t] = load(weights + t * kLanes);
    WEFT_UNROLLED for (int j = 0; j < kSpan; ++j, at += pixel_stride) {
      if (!kInside && (exists >> j & 1U) == 0) continue;
      const Vector x = read(input + at);
      WEFT_UNROLLED for (int t = 0; t < kTaps; ++t) {
        const int pixel = (j - t) / kStride;
        if (j >= t && (j - t) % kStride == 0 && pixel < kPixels)
          sums[pixel] = hn::MulAdd(x, taps[t], sums[pixel]);
      }
    }
  }

  static constexpr int kSpan = (kPixels - 1) * kStride + kTaps;
  int64_t pixel_stride;
  uint32_t exists;  ///< Bit j tells whether column j of the span is inside the input.
};

/// The same for any width, stride and dilation.
template <class ReadChannels>
struct GeneralRow {
  using Read = ReadChannels;

  HWY_INLINE GeneralRow(const Depthwise& p, const Run& run)
      : axis(p.horizontal), pixel_stride(p.input_pixel_stride), first_column(run.column) {}

  HWY_INLINE void add(const Read& read, const float* input, int64_t at, const float* weights,
                      Vector* sums) const {
    for (int64_t t = 0; t < axis.kernel; ++t) {
      const Vector tap = load(weights + t * kLanes);
      WEFT_UNROLLED for (int i = 0; i < kPixels; ++i) {
        const int64_t j = t * axis.dilation + i * axis.stride;
        if (static_cast<uint64_t>(first_column + j) >= static_cast<uint64_t>(axis.input)) continue;
        sums[i] = hn::MulAdd(read(input + (at + j * pixel_stride)), tap, sums[i]);
      }
    }
  }

  WindowAxis axis;
  int64_t pixel_stride;
  int64_t first_column;
};

template <class Row>
HWY_NOINLINE void convolve_run(const Depthwise& problem, const Run run) {
  const Depthwise p = problem;  // A copy cannot be changed by the stores below, so it stays in registers.
  const Row row(p, run);
  const Clip clip(p.activation);
  const int64_t row_step = p.vertical.dilation * p.horizontal.input * p.input_pixel_stride;
  const int64_t weight_step = p.horizontal.kernel * kLanes;
  const float* weights = run.weights;
  for (int64_t next = 0; next < p.channels; next += kLanes) {
    const int64_t c = std::min(next, p.channels - kLanes);
    Vector sums[kPixels];
    WEFT_UNROLLED for (Vector& sum : sums) sum = p.bias != nullptr ? load(p.bias + c) : zeros();
    for (int64_t member = 0; member < Row::Read::members(p); ++member) {
      const typename Row::Read read(p.group, member);
      for (int64_t i = 0; i < run.kernel_rows; ++i)
        row.add(read, p.input, run.origin + i * row_step + c, weights + i * weight_step, sums);
      weights += p.vertical.kernel * weight_step;
    }
    WEFT_UNROLLED for (int i = 0; i < kPixels; ++i) {
      if (i < run.pixels) store(clip(sums[i]), run.output + i * p.output_pixel_stride + c);
    }
  }
}

template <class InsideRow, class EdgeRow>
void convolve_rows(const Depthwise& p) {
  const WindowAxis& across = p.horizontal;
  const int64_t run_work = kPixels * p.channels * p.group * across.kernel * p.vertical.kernel / kLanes;
  WorkMeter meter;
  for (int64_t y = p.first_row; y < p.end_row; ++y) {
    const int64_t first_tap = p.vertical.first_tap(y);
    const int64_t kernel_rows = p.vertical.end_tap(y) - first_tap;
    const int64_t top = p.vertical.source(y, first_tap) - p.input_row;
    float* output = p.output + (y - p.first_row) * across.output * p.output_pixel_stride;
    for (int64_t x = 0; x < across.output; x += kPixels) {
      const Run run{.origin = (top * across.input + across.source(x)) * p.input_pixel_stride,
                    .column = across.source(x),
                    .kernel_rows = kernel_rows,
                    .weights = p.weights + first_tap * across.kernel * kLanes,
                    .pixels = std::min<int64_t>(kPixels, across.output - x),
                    .output = output + x * p.output_pixel_stride};
      const bool inside = run.column >= 0 && across.source(x + kPixels - 1) + across.extent() <= across.input;
      (inside ? convolve_run<InsideRow> : convolve_run<EdgeRow>)(p, run);
      meter.add(run_work);
    }
    p.activation.run_program(output, across.output, p.channels, p.output_pixel_stride);
  }
  meter.report();
}

template <class Read, int kTaps, int kStride>
bool convolve_if_sized(const Depthwise& p) {
  if (p.horizontal.kernel != kTaps || p.horizontal.stride != kStride || p.horizontal.dilation != 1)
    return false;
  convolve_rows<SlidingRow<Read, kTaps, kStride, true>, SlidingRow<Read, kTaps, kStride, false>>(p);
  return true;
}

template <class Read>
void convolve_with(const Depthwise& p) {
  if (convolve_if_sized<Read, 3, 1>(p) || convolve_if_sized<Read, 3, 2>(p)) return;
  convolve_rows<GeneralRow<Read>, GeneralRow<Read>>(p);
}

}  // namespace

void convolve_depthwise(const Depthwise& p) {
  if (p.group == kLanes) return convolve_with<WholeVectorGroup>(p);
  if constexpr (kLanes > 8) {
    if (p.group == kLanes / 2) return convolve_with<HalfVectorGroups>(p);
  }
  if (p.group > 1) return convolve_with<NarrowGroups>(p);
  using Read = SingleChannels;
  const bool done = convolve_if_sized<Read, 5, 1>(p) || convolve_if_sized<Read, 5, 2>(p) ||
                    convolve_if_sized<Read, 7, 1>(p);
  if (!done) convolve_with<Read>(p);
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

bool fits_depthwise(int64_t group) {
  return group <= float_lanes() && std::has_single_bit(static_cast<uint64_t>(group));
}

void convolve_depthwise(const Depthwise& problem) { WEFT_SIMD_DISPATCH(tile::convolve_depthwise)(problem); }

}  // namespace weft::simd
#endif
