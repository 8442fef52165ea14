// Depthwise convolution does so little arithmetic that moving the data is the cost. So the 1×1 convolutions
// on either side of it are computed with it, a few rows at a time, and what passes between them stays in the
// cache.

#include <algorithm>

#include "ops/blas/sgemm.h"
#include "ops/conv/convolve.h"
#include "ops/simd/conv/depthwise.h"

namespace weft {
namespace {

constexpr int64_t kBufferFloats = 40 * 1024;
constexpr int64_t kWidestVector = 16;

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
      : rows_(conv.window.axes[1].output),
        channels_(conv.filters.outputs()),
        slice_(slice),
        slices_(std::max<int64_t>(1, (channels_ + slice - kWidestVector) / slice)) {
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
  int64_t rows_;
  int64_t channels_;
  int64_t slice_;
  int64_t slices_;
  int64_t bands_ = 1;
  int64_t tasks_ = 0;
};

/// Pixels that are a large power of two apart evict each other from the cache, unless a slice is copied out.
bool pixels_collide(const Convolution& conv) {
  return conv.filters.outputs() % 128 == 0 && conv.window.axes[1].kernel > 1;
}

/// Some rows of the depthwise convolution's input.
struct Rows {
  const float* data;
  int64_t first;
  int64_t pixel_stride;
};

class BlockRun {
 public:
  /// The input must be dense. A projection takes all the channels at once.
  BlockRun(KernelContext& c, const Convolution& conv, const Conv1x1* expansion, const Conv1x1* projection)
      : conv_(conv),
        expansion_(expansion),
        projection_(projection),
        buffered_(expansion != nullptr || pixels_collide(conv)),
        split_(conv, slice_width(c.threads()), c.threads()),
        step_(height().output) {
    if (!buffered_ && projection == nullptr) return;
    const int64_t row_floats = std::max<int64_t>(1, width().input * split_.widest_slice());
    step_ = std::max<int64_t>(2, (kBufferFloats / row_floats - height().extent()) / height().stride + 1);
    step_ = std::min(step_, height().output);
    const int64_t rows = std::min(height().input, (step_ - 1) * height().stride + height().extent());
    if (buffered_) input_floats_ = round_up(rows * row_floats, kWidestVector);
    if (projection != nullptr)
      filtered_floats_ = round_up(element_count({step_, width().output, channels()}), kWidestVector);
    scratch_ = c.scratch<float>(checked_mul(c.threads(), input_floats_ + filtered_floats_));
  }

  int64_t tasks() const { return split_.tasks(); }

  void run(int64_t task, int worker) const {
    const Part part = split_.part(task);
    float* buffer = scratch_ + worker * (input_floats_ + filtered_floats_);
    float* filtered = buffer + input_floats_;
    Rows rows{conv_.input.data + part.image * conv_.input.batch_stride + part.first_channel, 0, channels()};
    if (buffered_) rows = {buffer, 0, part.channels};
    int64_t held_end = 0;
    for (int64_t row = part.first_row; row < part.end_row; row += step_) {
      const int64_t end_row = std::min(row + step_, part.end_row);
      if (buffered_) {
        const int64_t first = std::clamp<int64_t>(height().source(row), 0, height().input);
        const int64_t end =
            std::clamp(height().source(end_row - 1) + height().extent(), first, height().input);
        slide(part, rows.first, held_end, first, end, buffer);
        rows.first = first;
        held_end = end;
      }
      const int64_t pixel = (part.image * height().output + row) * width().output;
      if (projection_ == nullptr) {
        filter(part, row, end_row, rows, conv_.output + pixel * channels() + part.first_channel);
        continue;
      }
      filter(part, row, end_row, rows, filtered);
      const int64_t outputs = projection_->outputs;
      simd::multiply({(end_row - row) * width().output, outputs, channels(), filtered, channels(),
                      projection_->packed, conv_.output + pixel * outputs, outputs,
                      projection_->epilogue.from(pixel, 0)});
    }
  }

 private:
  const WindowAxis& height() const { return conv_.window.axes[1]; }
  const WindowAxis& width() const { return conv_.window.axes[2]; }
  int64_t channels() const { return conv_.filters.outputs(); }

  int64_t slice_width(int threads) const {
    if (projection_ != nullptr) return channels();
    if (buffered_) return round_up(48, simd::panel_width());
    return height().output > 1 ? channels() : round_up(ceil_div(channels(), threads), kWidestVector);
  }

  /// Moves the buffer down the input, keeping the rows that it already holds and expanding or copying the
  /// rest.
  void slide(const Part& part, int64_t held_first, int64_t held_end, int64_t first, int64_t end,
             float* buffer) const {
    const int64_t row_floats = width().input * part.channels;
    const int64_t kept = std::max<int64_t>(0, held_end - first);
    if (kept > 0 && first > held_first) {
      const float* from = buffer + (first - held_first) * row_floats;
      std::copy(from, from + kept * row_floats, buffer);
    }
    const Images& input = conv_.input;
    const float* source = input.data + input.offset(part.image, {0, first + kept, 0});
    const int64_t pixels = (end - first - kept) * width().input;
    float* target = buffer + kept * row_floats;
    if (expansion_ == nullptr) {
      simd::copy_matrix({source + part.first_channel, input.channels, 1}, pixels, part.channels, target,
                        part.channels);
    } else {
      simd::multiply({pixels, part.channels, input.channels, source, input.channels,
                      expansion_->packed + part.first_channel * input.channels, target, part.channels,
                      expansion_->epilogue.from(0, part.first_channel)});
    }
  }

  void filter(const Part& part, int64_t first_row, int64_t end_row, const Rows& rows, float* output) const {
    const int64_t group = conv_.filters.group_inputs;
    simd::convolve_depthwise({.vertical = height(),
                              .horizontal = width(),
                              .channels = part.channels,
                              .group = group,
                              .input = rows.data,
                              .input_row = rows.first,
                              .input_pixel_stride = rows.pixel_stride,
                              .weights = conv_.packed + part.first_channel * group * conv_.window.taps(),
                              .bias = conv_.epilogue.from(0, part.first_channel).bias,
                              .activation = conv_.epilogue.activation,
                              .output = output,
                              .first_row = first_row,
                              .end_row = end_row,
                              .output_pixel_stride = channels()});
  }

  const Convolution& conv_;
  const Conv1x1* expansion_;
  const Conv1x1* projection_;
  bool buffered_;
  PartSplit split_;
  int64_t step_;  // The output rows that are computed at a time.
  int64_t input_floats_ = 0;
  int64_t filtered_floats_ = 0;
  float* scratch_ = nullptr;
};

/// Whether bands of rows can go through the whole block. Each reads all the weights and redoes its edge rows.
bool projects_in_bands(const Convolution& conv, const Conv1x1* expansion, const Conv1x1& projection,
                       int threads) {
  const int64_t weights =
      conv.filters.outputs() * (projection.outputs + (expansion != nullptr ? conv.input.channels : 0));
  return weights <= 32 * 1024 && !pixels_collide(conv) &&
         conv.input.batch * conv.window.axes[1].output >= int64_t{12} * threads;
}

}  // namespace

void convolve_depthwise(KernelContext& c, Convolution conv, const Conv1x1* expansion,
                        const Conv1x1* projection) {
  conv.input = densely(c, conv.input);
  const bool projects_later =
      projection != nullptr && !projects_in_bands(conv, expansion, *projection, c.threads());
  float* output = conv.output;
  const int64_t pixels = conv.input.batch * conv.window.output_pixels();
  const int64_t channels = conv.filters.outputs();
  if (projects_later) conv.output = c.scratch<float>(checked_mul(pixels, channels));
  const BlockRun block(c, conv, expansion, projects_later ? nullptr : projection);
  c.parallel_for(block.tasks(), [&](int64_t task, int worker) { block.run(task, worker); });
  if (!projects_later) return;
  sgemm(c, {pixels,
            projection->outputs,
            channels,
            {conv.output, channels},
            {},
            projection->packed,
            output,
            projection->outputs,
            projection->epilogue});
}

}  // namespace weft
