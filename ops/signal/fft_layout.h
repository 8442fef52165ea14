// From the Fourier ops to the batches of one-dimensional transforms that cuFFT takes. Nothing
// here reads an element, so the tensors may be on any device.
#pragma once

#include <cstdint>

#include "ops/core/kernel_context.h"
#include "ops/core/shape_context.h"

namespace weft {

/// The real kinds go between n reals and the first n / 2 + 1 values of their spectrum.
enum class FftKind : uint8_t { kForward, kInverse, kRealForward, kRealInverse };

constexpr bool is_real(FftKind kind) {
  return kind == FftKind::kRealForward || kind == FftKind::kRealInverse;
}
constexpr bool is_inverse(FftKind kind) { return kind == FftKind::kInverse || kind == FftKind::kRealInverse; }

/// Transforms of length n along one axis. Their input is first cut, or padded with zeros, to input_length().
struct FftPass {
  FftKind kind = FftKind::kForward;
  int axis = 0;
  int64_t n = 0;
  double scale = 1;  ///< Multiplies the unnormalised result.

  int64_t input_length() const { return kind == FftKind::kRealInverse ? n / 2 + 1 : n; }
  int64_t output_length() const { return kind == FftKind::kRealForward ? n / 2 + 1 : n; }
  Shape output_shape(Shape input) const {
    input[axis] = output_length();
    return input;
  }
  DType output_dtype(DType input) const {
    return kind == FftKind::kRealInverse ? real_dtype(input) : complex_dtype(input);
  }
};

/// The shape function of fft, ifft, rfft and irfft, and of their N-dimensional forms.
Dims fft_shape(FftKind kind, const ShapeContext& c);
/// The passes, in order, that make up such a node.
PerAxis<FftPass> fft_passes(FftKind kind, const KernelContext& c);

/// The "advanced layout" of cuFFT: value j of transform b lies at b·distance + j·stride, counted in
/// elements of that side's own type.
struct FftLayout {
  FftKind kind;
  DType precision;  ///< float32 or float64.
  int64_t n;
  int64_t batch;
  int64_t input_stride;
  int64_t input_distance;
  int64_t output_stride;
  int64_t output_distance;

  bool operator==(const FftLayout&) const = default;
};

/// A pass between dense tensors: one layout, run `count` times, a step further into both tensors each time.
struct FftCalls {
  FftLayout layout;
  int64_t count;
  int64_t input_step;
  int64_t output_step;
};

/// `shape` is that of the pass's input or of its output, and not empty.
FftCalls fft_calls(const FftPass& pass, DType dtype, const Shape& shape);

}  // namespace weft
