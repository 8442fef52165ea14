// Depthwise convolution does so little arithmetic that moving the data is the cost. So when its input comes
// from a 1×1 convolution, that is computed for a slice of channels and a few rows at a time, and never stored
// whole.

#include <algorithm>

#include "ops/conv/convolve.h"
#include "ops/simd/depthwise.h"

namespace weft {
namespace {

constexpr int64_t kBufferFloats = 40 * 1024;

/// Some output rows and channels of one image.
struct Part {
  int64_t image;
  int64_t first_row;
  int64_t end_row;
  int64_t first_channel;
  int64_t channels;
};

class PartSplit {
 public:
  /// Slices of channels are `slice` wide, but the last one takes in a remainder that is narrower than a
  /// vector.
  PartSplit(const Convolution& conv, int64_t slice, int threads)
      : rows_(conv.window.axes[1].output), channels_(conv.filters.outputs()), slice_(slice) {
    slices_ = std::max<int64_t>(1, (channels_ + slice - kWidestVector) / slice);
    const int64_t parts = conv.input.batch * slices_;
    // Bands share their edge rows, so there are only as many as it takes to occupy the threads evenly.
    if (parts < int64_t{6} * threads && parts % threads != 0) bands_ = std::min<int64_t>(rows_, threads);
    tasks_ = parts * bands_;
  }

  int64_t tasks() const { return tasks_; }
  int64_t widest_slice() const {
    return std::max(std::min(slice_, channels_), channels_ - (slices_ - 1) * slice_);
  }

  Part part(int64_t task) const {
    const int64_t slice = task % slices_;
    const int64_t band = task / slices_ % bands_;
    return {task / slices_ / bands_, band * rows_ / bands_, (band + 1) * rows_ / bands_, slice * slice_,
            slice + 1 < slices_ ? slice_ : channels_ - slice * slice_};
  }

 private:
  static constexpr int64_t kWidestVector = 16;

  int64_t rows_;
  int64_t channels_;
  int64_t slice_;
  int64_t slices_ = 1;
  int64_t bands_ = 1;
  int64_t tasks_ = 0;
};

/// Convolves the part's rows from `first_row` to `end_row`. `input` starts at the input row `input_row`.
void convolve_rows(const Convolution& conv, const Part& part, int64_t first_row, int64_t end_row,
                   const float* input, int64_t input_row, int64_t pixel_stride) {
  const WindowAxis& vertical = conv.window.axes[1];
  const WindowAxis& horizontal = conv.window.axes[2];
  const int64_t channels = conv.filters.outputs();
  const int64_t first_pixel = (part.image * vertical.output + first_row) * horizontal.output;
  simd::convolve_depthwise(
      {.vertical = vertical,
       .horizontal = horizontal,
       .channels = part.channels,
       .group = conv.filters.group_inputs,
       .input = input,
       .input_row = input_row,
       .input_pixel_stride = pixel_stride,
       .weights = conv.packed + part.first_channel * conv.filters.group_inputs * conv.window.taps(),
       .bias = conv.epilogue.from(0, part.first_channel).bias,
       .activation = conv.epilogue.activation,
       .output = conv.output + first_pixel * channels + part.first_channel,
       .first_row = first_row,
       .end_row = end_row,
       .output_pixel_stride = channels});
}

/// Writes the part's channels of the input rows from `first_row` to `end_row`, expanding or copying them.
void fill_rows(const Images& input, const Expansion* expansion, const Part& part, int64_t first_row,
               int64_t end_row, float* target) {
  const float* source = input.data + input.offset(part.image, {0, first_row, 0});
  const int64_t pixels = (end_row - first_row) * input.sizes[2];
  if (expansion == nullptr) {
    simd::copy_matrix({source + part.first_channel, input.channels, 1}, pixels, part.channels, target,
                      part.channels);
    return;
  }
  simd::multiply({pixels, part.channels, input.channels, source, input.channels,
                  expansion->packed + part.first_channel * input.channels, target, part.channels,
                  expansion->epilogue.from(0, part.first_channel)});
}

/// Slides a buffer down the image, `step` output rows at a time.
void convolve_buffered(const Convolution& conv, const Images& input, const Expansion* expansion,
                       const Part& part, int64_t step, float* buffer) {
  const WindowAxis& vertical = conv.window.axes[1];
  const int64_t row_floats = input.sizes[2] * part.channels;
  int64_t held_first = 0;
  int64_t held_end = 0;
  for (int64_t row = part.first_row; row < part.end_row; row += step) {
    const int64_t end_row = std::min(row + step, part.end_row);
    const int64_t first = std::clamp<int64_t>(vertical.source(row), 0, vertical.input);
    const int64_t end = std::clamp(vertical.source(end_row - 1) + vertical.extent(), first, vertical.input);
    const int64_t kept = std::max<int64_t>(0, held_end - first);
    if (kept > 0 && first > held_first) {
      const float* from = buffer + (first - held_first) * row_floats;
      std::copy(from, from + kept * row_floats, buffer);
    }
    fill_rows(input, expansion, part, first + kept, end, buffer + kept * row_floats);
    convolve_rows(conv, part, row, end_row, buffer, first, part.channels);
    held_first = first;
    held_end = end;
  }
}

}  // namespace

void convolve_depthwise(KernelContext& c, const Convolution& conv, const Expansion* expansion) {
  const Images input = densely(c, conv.input);
  const WindowAxis& vertical = conv.window.axes[1];
  const int64_t channels = conv.filters.outputs();
  // Pixels that are a large power of two apart evict each other from the cache, so a slice is copied out
  // first.
  const bool pixels_collide = channels % 128 == 0 && vertical.kernel > 1;
  if (expansion == nullptr && !pixels_collide) {
    const int64_t slice = vertical.output > 1 ? channels : round_up(ceil_div(channels, c.threads()), 16);
    const PartSplit split(conv, slice, c.threads());
    c.parallel_for(split.tasks(), [&](int64_t task, int) {
      const Part part = split.part(task);
      const float* image = input.data + part.image * input.batch_stride + part.first_channel;
      convolve_rows(conv, part, part.first_row, part.end_row, image, 0, channels);
    });
    return;
  }
  const PartSplit split(conv, round_up(48, simd::panel_width()), c.threads());
  const int64_t row_floats = std::max<int64_t>(1, input.sizes[2] * split.widest_slice());
  const int64_t step =
      std::max<int64_t>(2, (kBufferFloats / row_floats - vertical.extent()) / vertical.stride + 1);
  const int64_t buffer_rows = std::min(vertical.input, (step - 1) * vertical.stride + vertical.extent());
  const int64_t buffer_floats = round_up(buffer_rows * row_floats, 16);
  auto* buffers = c.scratch<float>(c.threads() * buffer_floats);
  c.parallel_for(split.tasks(), [&](int64_t task, int worker) {
    convolve_buffered(conv, input, expansion, split.part(task), step, buffers + worker * buffer_floats);
  });
}

}  // namespace weft
