// 3×3 convolution by Winograd's method: tiles are transformed, multiplied by the transformed filters at each
// point, and transformed back. That goes in blocks of tiles, so that the points never leave the cache.

#include <algorithm>
#include <cmath>

#include "ops/conv/convolve.h"
#include "ops/simd/conv/winograd.h"

namespace weft {
namespace {

/// Added to the distance between points, which would otherwise often put them all in one cache set.
constexpr int64_t kStagger = 16;

class WinogradRun {
 public:
  WinogradRun(const Convolution& conv, const Images& input, int threads)
      : conv_(conv),
        input_(input),
        size_(conv.filters.winograd_size()),
        points_(int64_t{size_ + 2} * (size_ + 2)),
        tiles_across_(ceil_div(width().output, size_)),
        tiles_per_image_(ceil_div(height().output, size_) * tiles_across_),
        tiles_(input.batch * tiles_per_image_) {
    // Each block reads all the weights: the larger they are, the further away, and the more tiles share them.
    const int64_t weight_floats = conv.filters.packed_floats();
    const int64_t limit = weight_floats > 256 * 1024 ? 60 : 24;
    int64_t blocks = ceil_div(tiles_, limit);
    if (tiles_ >= 18 * threads) blocks = round_up(blocks, threads);
    block_ = ceil_div(tiles_, blocks);
    input_stride_ = round_up(block_ * input.channels, kStagger) + kStagger;
    output_stride_ = block_ * kWinogradChunk + kStagger;
  }

  int64_t tiles() const { return tiles_; }
  int64_t block() const { return block_; }
  int64_t chunks() const { return ceil_div(conv_.filters.outputs(), kWinogradChunk); }
  int64_t input_floats() const { return points_ * input_stride_; }
  int64_t output_floats() const { return points_ * output_stride_; }

  /// Transforms a tile into its place among the points of its block.
  void transform_input(int64_t tile, float* points) const {
    simd::winograd_input(size_, input_.data, source_of(corner_of(tile)), input_.channels,
                         points + tile % block_ * input_.channels, input_stride_);
  }

  /// Computes one chunk of channels for the block that starts at `first_tile`.
  void finish(int64_t first_tile, int64_t chunk, const float* points, float* products) const {
    const int64_t inputs = input_.channels;
    const int64_t outputs = conv_.filters.outputs();
    const int64_t first_channel = chunk * kWinogradChunk;
    const int64_t channels = std::min(kWinogradChunk, outputs - first_channel);
    const int64_t count = std::min(block_, tiles_ - first_tile);
    const float* weights = conv_.packed + first_channel * points_ * inputs;
    for (int64_t point = 0; point < points_; ++point) {
      simd::multiply({count, channels, inputs, points + point * input_stride_, inputs,
                      weights + point * simd::packed_size(inputs, channels),
                      products + point * output_stride_, kWinogradChunk});
    }
    for (int64_t i = 0; i < count; ++i) {
      const Corner corner = corner_of(first_tile + i);
      const simd::WinogradWindow window{
          .origin =
              ((corner.image * height().output + corner.y) * width().output + corner.x) * conv_.output_stride,
          .row_stride = width().output * conv_.output_stride,
          .pixel_stride = conv_.output_stride,
          .first_row = 0,
          .end_row = static_cast<int>(std::min<int64_t>(size_, height().output - corner.y)),
          .first_column = 0,
          .end_column = static_cast<int>(std::min<int64_t>(size_, width().output - corner.x))};
      const simd::Epilogue epilogue = conv_.epilogue.from(0, first_channel);
      if (is_in_range(products + i * kWinogradChunk)) {
        simd::winograd_output(size_, products + i * kWinogradChunk, output_stride_, channels, epilogue,
                              window, conv_.output + first_channel);
        continue;
      }
      simd::winograd_directly(size_,
                              {input_.data, source_of(corner), inputs, weights,
                               simd::packed_size(inputs, channels), channels, window},
                              epilogue, conv_.output + first_channel);
      checkpoint(inputs * channels * 16);
    }
  }

 private:
  /// The top left output pixel of a tile.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  Corner corner_of(int64_t tile) const {
    return {tile / tiles_per_image_, tile % tiles_per_image_ / tiles_across_ * size_,
            tile % tiles_across_ * size_};
  }
  simd::WinogradWindow source_of(const Corner& corner) const {
    const int64_t top = height().source(corner.y);
    const int64_t left = width().source(corner.x);
    const auto within = [&](int64_t offset) {
      return static_cast<int>(std::clamp<int64_t>(offset, 0, size_ + 2));
    };
    return {input_.offset(corner.image, {0, top, left}),
            input_.strides[1],
            input_.strides[2],
            within(-top),
            within(height().input - top),
            within(-left),
            within(width().input - left)};
  }

  /// Whether a tile's pixels were finite, and far from overflowing. One that was not spoils every channel, so
  /// the first tells, and one of the four corner points, which cover all the pixels between them.
  bool is_in_range(const float* products) const {
    const int64_t last = size_ + 1;
    float sum = 0;
    for (const int64_t point : {int64_t{0}, last, last * (last + 1), points_ - 1})
      sum += std::abs(products[point * output_stride_]);
    return sum < kLargestWinogradValue;
  }

  const WindowAxis& height() const { return conv_.window.axes[1]; }
  const WindowAxis& width() const { return conv_.window.axes[2]; }

  const Convolution& conv_;
  Images input_;
  int size_;
  int64_t points_;
  int64_t tiles_across_;
  int64_t tiles_per_image_;
  int64_t tiles_;
  int64_t block_ = 0;
  int64_t input_stride_ = 0;
  int64_t output_stride_ = 0;
};

}  // namespace

void convolve_winograd(KernelContext& c, const Convolution& conv) {
  const WinogradRun run(conv, conv.input.channel_stride == 1 ? conv.input : staged(c, conv.input),
                        c.threads());
  const int64_t blocks = ceil_div(run.tiles(), run.block());
  auto* products = c.scratch<float>(c.threads() * run.output_floats());
  auto* points = c.scratch<float>(std::min<int64_t>(blocks, c.threads()) * run.input_floats());

  if (blocks >= c.threads()) {
    c.parallel_ranges(run.tiles(), run.block(), [&](int64_t first, int64_t end, int worker) {
      float* own_points = points + worker * run.input_floats();
      for (int64_t tile = first; tile < end; ++tile) run.transform_input(tile, own_points);
      for (int64_t chunk = 0; chunk < run.chunks(); ++chunk)
        run.finish(first, chunk, own_points, products + worker * run.output_floats());
    });
    return;
  }
  // With too few tiles to go round, the threads share the transformed input and split the weights.
  c.parallel_for(run.tiles(), [&](int64_t tile, int) {
    run.transform_input(tile, points + tile / run.block() * run.input_floats());
  });
  c.parallel_for(blocks * run.chunks(), [&](int64_t task, int worker) {
    const int64_t block = task % blocks;
    run.finish(block * run.block(), task / blocks, points + block * run.input_floats(),
               products + worker * run.output_floats());
  });
}

}  // namespace weft
