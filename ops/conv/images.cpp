#include "ops/conv/images.h"

#include <algorithm>

namespace weft {
namespace {

constexpr int64_t kFloatsPerTask = 32 * 1024;

/// Writes the pixels from `begin` to `end` of one padded row, whose unpadded part is `width` pixels of
/// `source`.
void stage_row(simd::MatrixView source, int64_t before, int64_t width, int64_t channels, int64_t begin,
               int64_t end, float* row) {
  const int64_t first = std::clamp(before, begin, end);
  const int64_t last = std::clamp(before + width, begin, end);
  std::fill(row + begin * channels, row + first * channels, 0.0F);
  std::fill(row + last * channels, row + end * channels, 0.0F);
  if (first == last) return;
  source = source.from(first - before, 0);
  if (source.column_stride == 1 && source.row_stride == channels) {
    std::copy_n(source.data, (last - first) * channels, row + first * channels);
  } else {
    simd::copy_matrix(source, last - first, channels, row + first * channels, channels);
  }
}

}  // namespace

Images Images::of(const Tensor& tensor, Layout layout) {
  const int channel_axis = layout == Layout::kChannelsFirst ? 1 : tensor.rank() - 1;
  Images images = dense(tensor.data<float>(), tensor.dim(0), {1, 1, 1}, tensor.dim(channel_axis));
  images.batch_stride = tensor.stride(0);
  images.channel_stride = images.channels > 1 ? tensor.stride(channel_axis) : 1;
  int slot = kMaxSpatialRank - (tensor.rank() - 2);
  for (int axis = 1; axis < tensor.rank(); ++axis) {
    if (axis == channel_axis) continue;
    images.sizes[slot] = tensor.dim(axis);
    images.strides[slot++] = tensor.stride(axis);
  }
  return images.is_dense() ? dense(images.data, images.batch, images.sizes, images.channels) : images;
}

Images Images::dense(const float* data, int64_t batch, const Position& sizes, int64_t channels) {
  const Position strides{sizes[1] * sizes[2] * channels, sizes[2] * channels, channels};
  return {data, batch, channels, sizes, sizes[0] * strides[0], 1, strides};
}

bool Images::is_dense() const {
  const Images wanted = dense(data, batch, sizes, channels);
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    if (sizes[axis] > 1 && strides[axis] != wanted.strides[axis]) return false;
  }
  return channel_stride == 1 && (batch == 1 || batch_stride == wanted.batch_stride);
}

Images staged(KernelContext& c, const Images& images, const Position& before, const Position& after) {
  Position sizes{};
  for (int axis = 0; axis < kMaxSpatialRank; ++axis)
    sizes[axis] = before[axis] + images.sizes[axis] + after[axis];
  auto* target =
      c.scratch<float>(element_count({images.batch, sizes[0], sizes[1], sizes[2], images.channels}));
  const Images copy = Images::dense(target, images.batch, sizes, images.channels);
  if (images.channels == 0) return copy;
  const int64_t width = sizes[2];
  const int64_t grain = round_up(ceil_div(kFloatsPerTask, images.channels), 16);
  c.parallel_ranges(copy.batch * copy.pixels(), grain, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin / width; row * width < end; ++row) {
      const int64_t z = row / sizes[1] % sizes[0] - before[0];
      const int64_t y = row % sizes[1] - before[1];
      const bool inside = z >= 0 && z < images.sizes[0] && y >= 0 && y < images.sizes[1];
      const int64_t start = inside ? images.offset(row / sizes[1] / sizes[0], {z, y, 0}) : 0;
      stage_row({images.data + start, images.strides[2], images.channel_stride}, before[2],
                inside ? images.sizes[2] : 0, images.channels, std::max<int64_t>(0, begin - row * width),
                std::min(width, end - row * width), target + row * width * images.channels);
    }
  });
  return copy;
}

void copy_to_channels_first(KernelContext& c, const float* images, const Tensor& target) {
  const int64_t channels = target.dim(1);
  const int64_t pixels = target.size() / target.dim(0) / channels;
  const int64_t grain = round_up(ceil_div(kFloatsPerTask, channels), 16);
  const int64_t pieces = ceil_div(pixels, grain);
  c.parallel_for(target.dim(0) * pieces, [&](int64_t task, int) {
    const int64_t image = task / pieces * pixels * channels;
    const int64_t first = task % pieces * grain;
    simd::copy_matrix({images + image + first * channels, 1, channels}, channels,
                      std::min(grain, pixels - first), target.data<float>() + image + first, pixels);
  });
}

void combine_by_channel(const ElementLoop& loop, const float* x, const float* each, int64_t rows,
                        int64_t channels, float* y) {
  const auto bytes = [](const float* data) { return reinterpret_cast<std::byte*>(const_cast<float*>(data)); };
  const int64_t row_bytes = channels * int64_t{sizeof(float)};
  loop({channels, {bytes(y), bytes(x), bytes(each)}, {1, 1, 1}, rows, {row_bytes, row_bytes, 0}});
}

}  // namespace weft
