#include <cmath>
#include "ops/conv/pool.h"
#include "ops/core/loops/block_copy.h"
#include "ops/simd/conv/pool.h"
#include "ops/simd/integer/quantize.h"

namespace weft {
namespace {

constexpr int64_t kReadsPerTask = 32 * 1024;

/// The input as channels-last images with contiguous channels. Planes count as images of one channel.
Tensor as_pixels(KernelContext& c, Layout layout) {
  Tensor x = c.input();
  if (layout == kChannelsFirst ? !x.dense() : x.stride(-1) != 1) {
    x = c.scratch_tensor(c.dtype(), x.shape());
    copy_elements(c.input(), x, c.workers());
  }
  if (layout == kChannelsLast) return x;
  Shape shape = x.shape().slice(1, x.rank());
  shape[0] *= x.dim(0);
  shape.push_back(1);
  return x.reshaped(shape);
}

template <class T>
class Pooling {
 public:
  using Box = simd::PixelBoxOf<T>;

  Pooling(KernelContext& c, Layout layout, const Window& window, const std::optional<Divisor>& divisor)
      : c_(c),
        window_(window),
        width_(window.axes[2]),
        divisor_(divisor),
        input_(as_pixels(c, layout)),
        channels_(input_.dim(-1)) {
    std::copy_backward(input_.strides().begin() + 1, input_.strides().end() - 1, strides_.end());
  }

  void run() const {
    // Treating a row as one long vector computes every window, also those that the stride passes over.
    const bool by_rows = strides_[2] == channels_ &&
                         (width_.stride == 1 || width_.stride <= 32 / channels_) && width_.output >= 4 &&
                         width_.extent() <= 2 * width_.input + 64;
    const int64_t piece = std::clamp<int64_t>(kPieceElements / channels_ / width_.stride,
                                              std::min<int64_t>(16, width_.output), width_.output);
    const int64_t pieces = ceil_div(width_.output, piece);
    const int64_t rows = window_.output_pixels() / width_.output;
    const int64_t line = by_rows ? round_up((piece * width_.stride + width_.extent()) * channels_, 64) : 0;
    T* scratch = c_.scratch<T>(2 * line * c_.threads());
    c_.parallel_ranges(input_.dim(0) * rows * pieces, kReadsPerTask / window_.taps() / channels_ / piece,
                       [&](int64_t task, int64_t last, int worker) {
                         for (; task < last; ++task) {
                           const int64_t row = task / pieces;
                           Position at = window_.output_at(row % rows * width_.output);
                           at[2] = task % pieces * piece;
                           Box box{input_.data<T>() + row / rows * input_.stride(0)};
                           clip(0, at[0], box);
                           clip(1, at[1], box);
                           T* y = c_.output().data<T>() + (row * width_.output + at[2]) * channels_;
                           const int64_t count = std::min(piece, width_.output - at[2]);
                           by_rows ? pool_row(box, at, count, y,
                                              {scratch + 2 * worker * line, static_cast<size_t>(2 * line)})
                                   : pool_pixels(box, at, count, y);
                         }
                       });
  }

 private:
  static constexpr int64_t kPieceElements = 4096;

  /// Narrows `box` to the taps along one axis that fall inside the input.
  void clip(int i, int64_t position, Box& box) const {
    const WindowAxis& axis = window_.axes[i];
    const int64_t first = axis.first_tap(position);
    box.counts[i] = axis.end_tap(position) - first;
    box.strides[i] = axis.dilation * strides_[i];
    if (box.counts[i] > 0) box.first += axis.source(position, first) * strides_[i];
  }

  void reduce(const Box& box, int64_t count, [[maybe_unused]] int64_t divisor, T* y) const {
    if constexpr (!std::is_same_v<T, float>) {
      simd::max_over_box(box, count, c_.dtype() == DType::kInt8, y);
    } else if (divisor_) {
      simd::sum_over_box(box, count, 1 / static_cast<float>(divisor), y);
    } else {
      simd::max_over_box(box, count, y);
    }
  }

  void pool_pixels(const Box& row, Position at, int64_t count, T* y) const {
    for (; count > 0; --count, ++at[2], y += channels_) {
      Box box = row;
      clip(2, at[2], box);
      reduce(box, channels_, divisor_ ? divisor_->at(window_, at) : 1, y);
    }
  }

  /// Down the rows first, and then across what that gives.
  void pool_row(Box down, const Position& at, int64_t count, T* y, std::span<T> scratch) const {
    const int64_t starts = (count - 1) * width_.stride + 1;
    const int64_t span = starts + width_.extent() - 1;
    const int64_t left = width_.source(at[2]);
    const int64_t first = std::clamp<int64_t>(-left, 0, span);
    const int64_t last = std::clamp(width_.input - left, first, span);
    if (first < last) down.first += (left + first) * channels_;
    Box across{down.first, {1, 1, width_.kernel}, {0, 0, width_.dilation * channels_}};
    if (down.counts[0] * down.counts[1] != 1 || last - first < span) {
      T* line = scratch.data();
      std::fill(line, line + first * channels_, padding());
      reduce(down, (last - first) * channels_, 1, line + first * channels_);
      std::fill(line + last * channels_, line + span * channels_, padding());
      across.first = line;
    }
    T* all = width_.stride == 1 ? y : scratch.data() + scratch.size() / 2;
    const int64_t rows =
        divisor_ ? divisor_->along(window_.axes[0], at[0]) * divisor_->along(window_.axes[1], at[1]) : 1;
    reduce(across, starts * channels_, rows * width_.kernel, all);
    if (all != y) {
      copy_block({reinterpret_cast<std::byte*>(all), width_.stride * channels_, 1},
                 {reinterpret_cast<std::byte*>(y), channels_, 1}, count, channels_, sizeof(T));
    }
    if constexpr (std::is_same_v<T, float>) {
      if (divisor_) mend_edges(at[2], count, y);
    }
  }

  /// What changes no result.
  T padding() const {
    if constexpr (std::is_same_v<T, float>) return divisor_ ? 0 : -INFINITY;
    return c_.dtype() == DType::kInt8 ? 0x80 : 0;
  }

  /// Windows that reach beyond the row may have another divisor than the kernel's width.
  void mend_edges(int64_t first, int64_t count, float* y) const {
    const int64_t inner = width_.windows_before(0, 0);
    const int64_t outer = width_.windows_before(width_.kernel - 1, width_.input);
    for (int64_t x = first; x < first + count; ++x) {
      if (x >= inner && x < outer) x = outer;
      if (x >= first + count) return;
      const float factor = static_cast<float>(width_.kernel) / static_cast<float>(divisor_->along(width_, x));
      for (float& mean : std::span(y + (x - first) * channels_, channels_)) mean *= factor;
    }
  }

  KernelContext& c_;
  const Window& window_;
  const WindowAxis& width_;
  std::optional<Divisor> divisor_;
  Tensor input_;
  int64_t channels_;
  Position strides_{};
};

}  // namespace

void pool_with_vectors(KernelContext& c, Layout layout, const Window& window,
                       const std::optional<Divisor>& divisor) {
  c.dtype() == DType::kFloat32 ? Pooling<float>(c, layout, window, divisor).run()
                               : Pooling<uint8_t>(c, layout, window, divisor).run();
}

}  // namespace weft
