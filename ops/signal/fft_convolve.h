#pragma once

#include "ops/core/tensor/type_lists.h"
#include "ops/signal/fft_layout.h"
#include "ops/signal/fft_plan.h"

namespace weft {

/// The steps of an `fftConvolve` node, on any device. `transform(index, pass, x)` returns the result of the
/// node's pass of that index, and `multiply(a, b, y)` takes spectra of one shape. The result is a view of
/// scratch memory.
template <class Transform, class Multiply>
Tensor convolve_by_fft(KernelContext& c, const Transform& transform, const Multiply& multiply) {
  const bool real = kRealTypes.contains(c.dtype());
  const int64_t full = c.input(0).dim(-1) + c.input(1).dim(-1) - 1;
  const int64_t n = 2 * smooth_length(ceil_div(full, 2));
  const FftKind forward = real ? FftKind::kRealForward : FftKind::kForward;
  const Tensor signal = transform(0, FftPass{forward, c.input(0).rank() - 1, n}, c.input(0));
  const Tensor response = transform(1, FftPass{forward, c.input(1).rank() - 1, n}, c.input(1));

  Shape shape = c.output().shape();
  shape.back() = signal.dim(-1);
  const Tensor filtered = signal.shape() == shape ? signal : c.scratch_tensor(signal.dtype(), shape);
  multiply(signal.broadcast_to(shape), response.broadcast_to(shape), filtered);

  // Every mode keeps the middle of the full convolution.
  const FftPass inverse{real ? FftKind::kRealInverse : FftKind::kInverse, shape.size() - 1, n,
                        1 / static_cast<double>(n)};
  const Tensor whole = transform(2, inverse, filtered);
  return whole.view(c.output().shape(), whole.strides(), (full - c.output().dim(-1)) / 2);
}

}  // namespace weft
