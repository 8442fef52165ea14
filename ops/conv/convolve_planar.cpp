// Convolution with vectors along space. A task copies its part of the input into padded planes, one for each
// channel and each phase of the strides. Every tap is then a plane, shifted, and a whole band of rows is one
// long run.
#include <algorithm>

#include "ops/conv/convolve.h"
#include "ops/core/loops/vectorized.h"
#include "ops/simd/conv/planes.h"

namespace weft {
namespace {

constexpr int64_t kPlanarTaskFloats = 32 * 1024;

/// How one axis of the output is cut into pieces, and what a piece needs of the input.
struct PlaneAxis {
  explicit PlaneAxis(const WindowAxis& axis)
      : phases(std::min(axis.stride, axis.extent())),
        halo((axis.extent() - 1) / axis.stride),
        size(axis.output) {}

  void cut(int64_t wanted) {
    pieces = ceil_div(size, std::max<int64_t>(wanted, 1));
    piece = ceil_div(size, pieces);
    pieces = ceil_div(size, piece);
  }
  int64_t staged() const { return piece + halo; }

  int64_t phases;
  int64_t halo;
  int64_t size;
  int64_t piece = 0;
  int64_t pieces = 0;
};

class PlanarConvolution {
 public:
  explicit PlanarConvolution(const Convolution& conv)
      : conv_(conv),
        filters_(conv.filters),
        groups_(std::clamp<int64_t>(16 / std::min(filters_.group_inputs, filters_.group_outputs), 1,
                                    filters_.groups)),
        rows_(conv.window.axes[1]),
        columns_(conv.window.axes[2]) {
    const int64_t planes = conv.window.axes[0].kernel * rows_.phases * columns_.phases;
    const int64_t per_pixel = groups_ * std::max(filters_.group_inputs * planes, filters_.group_outputs);
    const int64_t least_rows = std::min(rows_.size, std::max<int64_t>(4, 3 * rows_.halo));
    columns_.cut(std::max({2 * simd::kPlaneStep, 4 * columns_.halo,
                           kPlanarTaskFloats / per_pixel / (least_rows + rows_.halo)}));
    rows_.cut(std::max(least_rows, kPlanarTaskFloats / per_pixel / columns_.staged() - rows_.halo));
    plane_floats_ = rows_.staged() * columns_.staged();
    // An odd number of cache lines keeps the channels in different sets of the cache.
    channel_floats_ = round_up(planes * plane_floats_, 32) + 16;
    result_floats_ = round_up(rows_.piece * columns_.staged(), simd::kPlaneStep) + 16;
  }

  void run(KernelContext& c) const {
    const std::span<const int64_t> offsets = tap_offsets(c);
    const int64_t input_floats = groups_ * filters_.group_inputs * channel_floats_ + simd::kPlaneStep;
    const int64_t outputs = groups_ * filters_.group_outputs;
    const int64_t share = round_up(input_floats + outputs * (result_floats_ + columns_.piece), 16);
    auto* scratch = c.scratch<float>(checked_mul(share, c.threads()));
    const int64_t chunks = ceil_div(filters_.groups, groups_);
    const int64_t depth = conv_.window.axes[0].output;
    c.parallel_for(
        conv_.input.batch * depth * rows_.pieces * columns_.pieces * chunks, [&](int64_t task, int worker) {
          const auto next = [&task](int64_t count) { return std::exchange(task, task / count) % count; };
          Piece piece{.group = next(chunks) * groups_,
                      .column = next(columns_.pieces) * columns_.piece,
                      .row = next(rows_.pieces) * rows_.piece,
                      .slice = next(depth),
                      .image = task};
          piece.groups = std::min(groups_, filters_.groups - piece.group);
          float* planes = scratch + worker * share;
          float* results = planes + input_floats;
          stage(piece, planes);
          filter(piece, planes, offsets, results);
          write(piece, results, results + outputs * result_floats_);
        });
  }

 private:
  struct Piece {
    int64_t group;
    int64_t column;
    int64_t row;
    int64_t slice;
    int64_t image;
    int64_t groups = 0;
  };

  std::span<const int64_t> tap_offsets(KernelContext& c) const {
    const Window& window = conv_.window;
    const int64_t taps = window.taps();
    auto* offsets = c.scratch<int64_t>(filters_.group_inputs * taps);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Position at = window.tap_at(tap);
      const auto [down, row_phase] = std::div(at[1] * window.axes[1].dilation, window.axes[1].stride);
      const auto [across, column_phase] = std::div(at[2] * window.axes[2].dilation, window.axes[2].stride);
      const int64_t plane = (at[0] * rows_.phases + row_phase) * columns_.phases + column_phase;
      for (int64_t input = 0; input < filters_.group_inputs; ++input)
        offsets[input * taps + tap] =
            input * channel_floats_ + plane * plane_floats_ + down * columns_.staged() + across;
    }
    return {offsets, static_cast<size_t>(filters_.group_inputs * taps)};
  }

  void stage(const Piece& piece, float* planes) const {
    const auto& [depth, height, width] = conv_.window.axes;
    const Images& input = conv_.input;
    const int64_t channels = piece.groups * filters_.group_inputs;
    const int64_t pitch = columns_.staged();
    const int64_t used = depth.kernel * rows_.phases * columns_.phases * plane_floats_;
    // What lies between the planes is read too, for positions that are dropped. It must not be slow to
    // multiply.
    for (int64_t channel = 0; channel < channels; ++channel)
      std::fill(planes + channel * channel_floats_ + used, planes + (channel + 1) * channel_floats_, 0.0F);
    std::fill_n(planes + channels * channel_floats_, simd::kPlaneStep, 0.0F);
    for (int64_t plane = 0; plane * plane_floats_ < used; ++plane) {
      const int64_t z = depth.source(piece.slice, plane / columns_.phases / rows_.phases);
      const int64_t x = width.source(piece.column) + plane % columns_.phases;
      const int64_t first = std::min(pitch, ceil_div(std::max<int64_t>(-x, 0), width.stride));
      const int64_t last =
          std::clamp(ceil_div(std::max<int64_t>(width.input - x, 0), width.stride), first, pitch);
      const int64_t top = height.source(piece.row) + plane / columns_.phases % rows_.phases;
      for (int64_t row = 0; row < rows_.staged(); ++row) {
        const int64_t y = top + row * height.stride;
        const bool inside = z >= 0 && z < depth.input && y >= 0 && y < height.input && first < last;
        float* target = planes + plane * plane_floats_ + row * pitch;
        for (int64_t channel = 0; channel < channels && (!inside || last - first < pitch); ++channel) {
          float* line = target + channel * channel_floats_;
          std::fill(line, line + (inside ? first : pitch), 0.0F);
          if (inside) std::fill(line + last, line + pitch, 0.0F);
        }
        if (!inside) continue;
        const float* source = input.data + input.offset(piece.image, {z, y, x + first * width.stride}) +
                              piece.group * filters_.group_inputs * input.channel_stride;
        simd::copy_matrix({source, input.channel_stride, input.strides[2] * width.stride}, channels,
                          last - first, target + first, channel_floats_);
      }
    }
  }

  void filter(const Piece& piece, const float* planes, std::span<const int64_t> offsets,
              float* results) const {
    const simd::Epilogue& epilogue = conv_.epilogue;
    const int64_t rows = std::min(rows_.piece, rows_.size - piece.row);
    for (int64_t group = 0; group < piece.groups; ++group) {
      const int64_t output = (piece.group + group) * filters_.group_outputs;
      simd::filter_planes({.input = planes + group * filters_.group_inputs * channel_floats_,
                           .offsets = offsets,
                           .weights = conv_.packed + output * std::ssize(offsets),
                           .bias = epilogue.from(0, output).bias,
                           .outputs = filters_.group_outputs,
                           .positions = rows * columns_.staged() - columns_.halo,
                           .results = results + group * filters_.group_outputs * result_floats_,
                           .result_stride = result_floats_,
                           .clip = epilogue.residual == nullptr ? epilogue.activation : simd::Activation()});
    }
  }

  /// `pixels` holds one row.
  void write(const Piece& piece, const float* results, float* pixels) const {
    const int64_t outputs = piece.groups * filters_.group_outputs;
    const int64_t first_output = piece.group * filters_.group_outputs;
    const int64_t count = std::min(columns_.piece, columns_.size - piece.column);
    const int64_t stride = conv_.output_stride;
    for (int64_t row = 0; row < std::min(rows_.piece, rows_.size - piece.row); ++row) {
      const int64_t slice = piece.image * conv_.window.axes[0].output + piece.slice;
      const int64_t pixel = (slice * rows_.size + piece.row + row) * columns_.size + piece.column;
      const simd::Epilogue epilogue = conv_.epilogue.from(pixel, first_output);
      const simd::MatrixView computed{results + row * columns_.staged(), 1, result_floats_};
      float* y = conv_.output + pixel * stride + first_output;
      if (epilogue.residual == nullptr) {
        simd::copy_matrix(computed, count, outputs, y, stride);
        epilogue.activation.run_program(y, count, outputs, stride);
        continue;
      }
      simd::copy_matrix(computed, count, outputs, pixels, outputs);
      const bool dense = stride == outputs && epilogue.residual_stride == outputs;
      vectorized([=, lines = dense ? 1 : count, length = dense ? count * outputs : outputs] {
        for (int64_t line = 0; line < lines; ++line) {
          WEFT_LANES for (int64_t i = 0; i < length; ++i) y[line * stride + i] =
              pixels[line * outputs + i] + epilogue.residual[line * epilogue.residual_stride + i];
        }
      });
      epilogue.activation.apply(y, count, outputs, stride);
    }
  }

  const Convolution& conv_;
  const Filters& filters_;
  int64_t groups_;  // Of a task, so that it moves whole cache lines of channels.
  PlaneAxis rows_;
  PlaneAxis columns_;
  int64_t plane_floats_ = 0;
  int64_t channel_floats_ = 0;
  int64_t result_floats_ = 0;
};

}  // namespace

void convolve_planar(KernelContext& c, const Convolution& conv) { PlanarConvolution(conv).run(c); }

}  // namespace weft
