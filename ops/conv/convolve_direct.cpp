// Convolution as a GEMM with a row per output pixel. No patch is gathered: once the input is
// padded, every patch is the same set of contiguous runs, and only its start differs.

#include <algorithm>
#include <cmath>

#include "ops/blas/sgemm.h"
#include "ops/conv/convolve.h"
#include "ops/simd/gemm/weights.h"
#include "ops/simd/math/elementwise.h"
#include "ops/simd/math/floats.h"

namespace weft {
namespace {

/// The input, with contiguous channels and with whatever padding the windows reach.
Images padded_input(KernelContext& c, const Convolution& conv) {
  if (!conv.window.padded() && conv.input.channel_stride == 1) return conv.input;
  Position before{};
  Position after{};
  for (int i = 0; i < kMaxSpatialRank; ++i) {
    const WindowAxis& axis = conv.window.axes[i];
    before[i] = axis.pad_before;
    after[i] = std::max<int64_t>(0, axis.source(axis.output - 1) + axis.extent() - axis.input);
  }
  return staged(c, conv.input, before, after);
}

/// Where the runs of a patch start. A whole kernel row is one run if its pixels adjoin.
std::span<const int64_t> patch_runs(KernelContext& c, const Convolution& conv, const Images& input) {
  const auto& [depth, height, width] = conv.window.axes;
  // Decided without regard to the strides, because the runs fix the order of summation.
  const int64_t run_taps = width.dilation == 1 && conv.filters.groups == 1 ? width.kernel : 1;
  const int64_t count = conv.window.taps() / run_taps;
  auto* offsets = c.scratch<int64_t>(count);
  for (int64_t run = 0; run < count; ++run) {
    const Position tap = conv.window.tap_at(run * run_taps);
    offsets[run] =
        input.offset(0, {tap[0] * depth.dilation, tap[1] * height.dilation, tap[2] * width.dilation});
  }
  return {offsets, static_cast<size_t>(count)};
}

/// Where the patches of `count` output pixels start, counting pixels through the whole batch.
void locate_patches(const Window& window, const Images& input, int64_t pixel, int64_t count,
                    int64_t* offsets) {
  const auto& [depth, height, width] = window.axes;
  for (const int64_t end = pixel + count; pixel < end;) {
    const Position at = window.output_at(pixel % window.output_pixels());
    const int64_t start = input.offset(pixel / window.output_pixels(),
                                       {at[0] * depth.stride, at[1] * height.stride, at[2] * width.stride});
    const int64_t in_row = std::min(end - pixel, width.output - at[2]);
    for (int64_t i = 0; i < in_row; ++i) *offsets++ = start + i * width.stride * input.strides[2];
    pixel += in_row;
  }
}

/// Each task scales its own pixels, which are then still in the cache for its GEMM.
void convolve_gated(KernelContext& c, const Convolution& conv) {
  const Images input = densely(c, conv.input);
  const int64_t pixels = input.pixels();
  const int64_t k = input.channels;
  const GemmSplit split(pixels, conv.filters.outputs(), k, input.batch >= 4 * c.threads() ? 1 : c.threads());
  const int64_t share = round_up(std::min(pixels, GemmSplit::kMaxRows) * k, 16);
  auto* scratch = c.scratch<float>(checked_mul(c.threads(), share));
  const ElementLoop multiply = simd::vector_loop("mul");
  c.parallel_for(input.batch * split.tasks(), [&](int64_t task, int worker) {
    const int64_t image = task / split.tasks();
    const GemmSplit::Piece piece = split.piece(task % split.tasks());
    const int64_t row = image * pixels + piece.row;
    float* scaled = scratch + worker * share;
    combine_by_channel(multiply, input.data + row * k, conv.gate + image * k, piece.rows, k, scaled);
    simd::multiply({piece.rows, piece.columns, k, scaled, k, conv.packed + piece.column * k,
                    conv.output + row * conv.output_stride + piece.column, conv.output_stride,
                    conv.epilogue.from(row, piece.column)});
  });
}

/// The zeros between merged groups would turn one group's infinity into the others' NaN.
bool can_merge_groups(const Images& dense) {
  return std::isfinite(simd::peak_magnitude(dense.data, dense.batch * dense.pixels() * dense.channels));
}

void convolve_unmerged(KernelContext& c, Convolution conv) {
  const Filters merged = conv.filters;
  conv.filters.method = ConvMethod::kDirect;
  auto* direct = c.scratch<float>(conv.filters.packed_floats());
  merged.unmerge(conv.packed, direct);
  conv.packed = direct;
  convolve_direct(c, conv);
}

/// The share of the windows' taps that fall inside the input.
double live_share(const Window& window) {
  double share = 1;
  for (const WindowAxis& axis : window.axes) {
    int64_t live = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap)
      live += axis.windows_before(tap, axis.input) - axis.windows_before(tap, 0);
    share *= static_cast<double>(live) / static_cast<double>(axis.kernel) / static_cast<double>(axis.output);
  }
  return share;
}

bool mostly_reads_padding(const Convolution& conv) {
  const auto& [depth, height, width] = conv.window.axes;
  return conv.filters.groups == 1 && conv.narrow.data == nullptr && width.output >= 2 * simd::kTileRows &&
         std::max({depth.dilation, height.dilation, width.dilation}) > 1 && conv.window.padded() &&
         live_share(conv.window) < 0.6;
}

/// Nothing is padded. Neighbours in a row that have the same taps inside the input share a GEMM for each
/// row of those.
void convolve_live_taps(KernelContext& c, const Convolution& conv) {
  const Window& window = conv.window;
  const WindowAxis& width = window.axes[2];
  const Images input = conv.input.channel_stride == 1 ? conv.input : staged(c, conv.input);
  auto* runs = c.scratch<int64_t>(width.kernel);
  for (int64_t tap = 0; tap < width.kernel; ++tap) runs[tap] = tap * width.dilation * input.strides[2];
  const int64_t rows = window.output_pixels() / width.output;
  c.parallel_for(input.batch * rows, [&](int64_t row, int /*worker*/) {
    const WindowAxis& depth = window.axes[0];
    const WindowAxis& height = window.axes[1];
    const Position at = window.output_at(row % rows * width.output);
    const int64_t top = height.first_tap(at[1]);
    const int64_t tall = height.end_tap(at[1]) - top;
    for (int64_t begin = 0, end = 0; begin < width.output; begin = end) {
      const int64_t first = width.first_tap(begin);
      const int64_t taps = width.end_tap(begin) - first;
      while (end < width.output && width.first_tap(end) == first && width.end_tap(end) == first + taps) ++end;
      const int64_t pixel = row * width.output + begin;
      const simd::Epilogue epilogue = conv.epilogue.from(pixel, 0);
      simd::Gemm problem{.m = end - begin,
                         .n = conv.filters.outputs(),
                         .a_stride = width.stride * input.strides[2],
                         .c = conv.output + pixel * conv.output_stride,
                         .c_stride = conv.output_stride,
                         .epilogue = epilogue,
                         .packed_rows = window.taps() * input.channels};
      const int64_t parts = taps == 0 ? 0 : (depth.end_tap(at[0]) - depth.first_tap(at[0])) * tall;
      if (parts == 0) simd::multiply(problem);
      for (int64_t part = 0; part < parts; ++part) {
        const int64_t i = depth.first_tap(at[0]) + part / tall;
        const int64_t j = top + part % tall;
        problem.k = taps * input.channels;
        problem.a = input.data + input.offset(row / rows, {depth.source(at[0], i), height.source(at[1], j),
                                                           width.source(begin, first)});
        problem.run_offsets = {runs, static_cast<size_t>(taps)};
        problem.packed_b = conv.packed + ((i * height.kernel + j) * width.kernel + first) * input.channels *
                                             simd::panel_width();
        problem.epilogue =
            epilogue.for_partial_sum(part == 0, part + 1 == parts, problem.c, problem.c_stride);
        simd::multiply(problem);
      }
    }
  });
}

}  // namespace

void convolve_direct(KernelContext& c, const Convolution& conv) {
  if (conv.gate != nullptr) return convolve_gated(c, conv);
  if (mostly_reads_padding(conv)) return convolve_live_taps(c, conv);
  const Filters& filters = conv.filters;
  Images input = padded_input(c, conv);
  if (conv.window.axes[2].kernel > 1 && input.strides[2] != input.channels) input = staged(c, input);
  if (filters.merged_groups() > 1) {
    input = densely(c, input);
    if (!can_merge_groups(input)) return convolve_unmerged(c, conv);
  }
  const std::span<const int64_t> runs = patch_runs(c, conv, input);

  const int64_t products = filters.groups / filters.merged_groups();
  const int64_t inputs = filters.inputs() / products;
  const int64_t outputs = filters.outputs();
  const int64_t m = input.batch * conv.window.output_pixels();
  const int64_t n = outputs / products;
  const int64_t k = inputs * conv.window.taps();
  // Narrow groups share cache lines and the patches' positions, so a task takes several.
  const int64_t per_task = std::min(products, ceil_div(64, n));
  const int64_t batches = ceil_div(products, per_task);
  const GemmSplit split(m, n, k * per_task, batches >= 4 * c.threads() ? 1 : c.threads());

  const int64_t workspace_floats = conv.narrow.data != nullptr ? simd::widening_workspace_floats() : 0;
  auto* workspaces = c.scratch<float>(c.threads() * workspace_floats);

  c.parallel_for(split.tasks() * batches, [&](int64_t task, int worker) {
    const GemmSplit::Piece piece = split.piece(task / batches);
    simd::NarrowPanels narrow = conv.narrow;
    if (narrow.data != nullptr)
      narrow = {narrow.layout, narrow.data + piece.column * narrow.layout->column_bytes(),
                workspaces + worker * workspace_floats};
    std::array<int64_t, GemmSplit::kMaxRows> patches;
    locate_patches(conv.window, input, piece.row, piece.rows, patches.data());
    const int64_t first = task % batches * per_task;
    for (int64_t problem = first; problem < std::min(products, first + per_task); ++problem) {
      const int64_t column = problem * n + piece.column;
      simd::multiply({.m = piece.rows,
                      .n = piece.columns,
                      .k = k,
                      .a = input.data + problem * inputs,
                      .packed_b = narrow.data != nullptr
                                      ? nullptr
                                      : conv.packed + problem * simd::packed_size(k, n) + piece.column * k,
                      .c = conv.output + piece.row * conv.output_stride + column,
                      .c_stride = conv.output_stride,
                      .epilogue = conv.epilogue.from(piece.row, column),
                      .row_offsets = patches.data(),
                      .run_offsets = runs,
                      .narrow_b = narrow});
    }
  });
}

}  // namespace weft
