#include "ops/quant/integer_convolution.h"

#include <algorithm>
#include <array>

#include "ops/core/loops/strided.h"
#include "ops/quant/integer_matmul.h"

namespace weft {
namespace {

constexpr int64_t kOvershoot = simd::PatchRuns::kOvershoot;

/// The input as dense, unsigned images in which every window lies whole. Padding holds the zero point, which
/// stands for 0.
class PaddedImages {
 public:
  PaddedImages(KernelContext& c, const IntegerConvolution& conv, bool needs_slack)
      : channels_(conv.images.dim(-1)), data_(conv.images.data<uint8_t>()) {
    for (int i = 0; i < kMaxSpatialRank; ++i) {
      const WindowAxis& axis = conv.window.axes[i];
      sizes_[i] = axis.pad_before + std::max(axis.input, axis.source(axis.output - 1) + axis.extent());
    }
    const int64_t bytes = element_count({conv.images.dim(0), sizes_[0], sizes_[1], sizes_[2], channels_});
    if (bytes == conv.images.size() && conv.images.dense() && !conv.zero_point.is_signed && !needs_slack)
      return;
    auto* staged = c.scratch<uint8_t>(checked_add(bytes, kOvershoot));
    data_ = staged;
    if (bytes > conv.images.size())
      std::fill_n(staged, bytes, conv.zero_point.data != nullptr ? *conv.zero_point.data : 0);
    copy_elements(conv.images, interior(conv), c.workers());
    if (conv.zero_point.is_signed) copy_as_unsigned(staged, true, staged, bytes);
  }

  const uint8_t* data() const { return data_; }
  int64_t offset(int64_t image, const Position& at) const {
    return (((image * sizes_[0] + at[0]) * sizes_[1] + at[1]) * sizes_[2] + at[2]) * channels_;
  }

 private:
  Tensor interior(const IntegerConvolution& conv) const {
    const auto& [depth, height, width] = conv.window.axes;
    Strides strides = dense_strides({sizes_[0], sizes_[1], sizes_[2], channels_});
    strides = strides.slice(strides.size() - conv.images.rank() + 1, strides.size());
    strides.insert(0, offset(1, {}));
    return {conv.images.dtype(), conv.images.shape(), strides,
            data_ + offset(0, {depth.pad_before, height.pad_before, width.pad_before})};
  }

  int64_t channels_;
  Position sizes_{};
  const uint8_t* data_;
};

/// Where the patches of `count` output pixels start, counting pixels through the whole batch.
void locate_integer_patches(const Window& window, const PaddedImages& images, int64_t pixel, int64_t count,
                            int64_t* offsets) {
  const auto& [depth, height, width] = window.axes;
  const int64_t step = images.offset(0, {0, 0, width.stride});
  for (const int64_t end = pixel + count; pixel < end;) {
    const Position at = window.output_at(pixel % window.output_pixels());
    const int64_t start = images.offset(pixel / window.output_pixels(),
                                        {at[0] * depth.stride, at[1] * height.stride, at[2] * width.stride});
    const int64_t in_row = std::min(end - pixel, width.output - at[2]);
    for (int64_t i = 0; i < in_row; ++i) *offsets++ = start + i * step;
    pixel += in_row;
  }
}

void convolve_in_patches(KernelContext& c, const IntegerConvolution& conv) {
  constexpr int64_t kWidth = simd::kIntegerBlock;
  const IntegerFilters& filters = conv.filters;
  const auto& [depth, height, width] = conv.window.axes;
  // A whole kernel row is one run if its pixels adjoin.
  const int64_t run_taps = width.dilation == 1 && filters.products == 1 ? width.kernel : 1;
  const int64_t run_bytes = run_taps * filters.inputs;
  const PaddedImages images(c, conv, run_bytes == 0 || run_bytes % kOvershoot != 0);
  const std::span runs(c.scratch<int64_t>(filters.taps / run_taps), filters.taps / run_taps);
  for (int64_t run = 0; run < std::ssize(runs); ++run) {
    const Position tap = conv.window.tap_at(run * run_taps);
    runs[run] =
        images.offset(0, {tap[0] * depth.dilation, tap[1] * height.dilation, tap[2] * width.dilation});
  }

  const int64_t pixels = conv.images.dim(0) * conv.window.output_pixels();
  const int64_t rows = block_height(pixels);
  const int64_t blocks = ceil_div(pixels, rows) * filters.products;
  // Tasks that share a block each gather it again.
  const int64_t across = ceil_div(filters.outputs, kWidth);
  const int64_t shares =
      blocks >= 4 * c.threads() || blocks % c.threads() == 0 ? 1 : std::min<int64_t>(across, c.threads());
  const int64_t stride = round_up(filters.rows(), simd::kIntegerStepRows);
  const int64_t buffer_bytes = round_up(checked_mul(rows, stride) + kOvershoot, kOvershoot);
  auto* buffers = c.scratch<uint8_t>(checked_mul(c.threads(), buffer_bytes));
  c.parallel_for(blocks * shares, [&](int64_t task, int worker) {
    const int64_t share = task % shares;
    const int64_t problem = task / shares % filters.products;
    const int64_t first = task / shares / filters.products * rows;
    const int64_t count = std::min(rows, pixels - first);
    uint8_t* patches = buffers + worker * buffer_bytes;
    std::array<int64_t, simd::kIntegerBlock> starts;  // NOLINT(*-member-init): filled below
    locate_integer_patches(conv.window, images, first, count, starts.data());
    simd::gather_patches({images.data() + problem * filters.inputs, starts.data(), runs, run_bytes}, count,
                         patches, stride);
    for (int64_t column = across * share / shares * kWidth; column < across * (share + 1) / shares * kWidth;
         column += kWidth) {
      simd::multiply_integers({.a = patches,
                               .a_stride = stride,
                               .a_zero_points = conv.zero_point,
                               .rows = count,
                               .first_column = column,
                               .columns = std::min(kWidth, filters.outputs - column),
                               .output = conv.output.from(first, problem * filters.outputs + column)},
                              conv.packing, conv.packed + problem * conv.packing.bytes);
      checkpoint(count * kWidth * stride / kMultiplyAddsPerWork);
    }
  });
}

}  // namespace

void convolve_integers(KernelContext& c, const IntegerConvolution& conv) {
  const bool pixels_are_patches = conv.filters.taps == 1 && conv.filters.products == 1 &&
                                  conv.images.dense() && !conv.window.padded() &&
                                  conv.window.input_pixels() == conv.window.output_pixels();
  if (!pixels_are_patches) return convolve_in_patches(c, conv);
  const simd::ByteMatrix rows = unsigned_rows(c, conv.images);
  multiply_in_blocks(c,
                     {.a = rows.data,
                      .a_stride = rows.row_stride,
                      .a_zero_points = conv.zero_point,
                      .rows = conv.images.dim(0) * conv.window.output_pixels(),
                      .columns = conv.filters.outputs,
                      .output = conv.output},
                     conv.packing, conv.packed);
}

}  // namespace weft
