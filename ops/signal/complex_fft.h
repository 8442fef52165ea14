#pragma once

#include <memory>

#include "ops/core/loops/parallel.h"
#include "ops/core/tensor/tensor.h"
#include "ops/signal/fft_plan.h"

namespace weft {

/// Complex transforms of `count` dense lines of length n.
///
/// A line too long for the cache is seen as a matrix: its columns are transformed, multiplied by twiddle
/// factors, transposed, and transformed again. That takes a third of the time of FFTW's estimated plan, and
/// lets threads share one transform. A line that makes no such matrix, or whose length has a prime factor
/// that the library does not take, becomes a convolution with a chirp (Bluestein's algorithm), which can be
/// padded to a length that suits. So no call of the library takes long, or allocates.
template <class Real>
class ComplexFft {
 public:
  using Value = Complex<Real>;

  ComplexFft(bool inverse, int64_t n, int64_t count);

  /// Whether execute() has work for several threads.
  bool splits() const { return columns_ > 1 || (chirp_.defined() && first_->splits()); }
  /// For an execute() on this many threads; a multiple of kAlignment.
  int64_t work_bytes(int threads) const;
  /// As FftPlan::execute. Threads that share this each need their own `work`.
  void execute(const Value* input, Value* output, Workers& workers, std::byte* work) const;

 private:
  void prepare_chirp(bool inverse, int64_t n);
  void convolve_with_chirp(const Value* input, Value* output, Workers& workers, std::byte* work) const;
  int64_t strip_bytes() const;
  void transform_first(const Value* input, Value* output, int64_t strip, std::byte* work) const;
  void transform_second(Value* output, int64_t strip, std::byte* work) const;

  int64_t count_;
  int64_t rows_;
  int64_t columns_;
  std::unique_ptr<FftPlan> whole_;
  // In place of that: the two passes over a matrix, or the forward and inverse transforms of a convolution.
  std::unique_ptr<ComplexFft> first_;
  std::unique_ptr<ComplexFft> second_;
  // The twiddles of a column are the product of those of its strip and those of its place in the strip.
  Tensor strip_twiddles_;
  Tensor place_twiddles_;
  Tensor chirp_;
  Tensor response_;
};

}  // namespace weft
