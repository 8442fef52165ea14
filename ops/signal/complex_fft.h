#pragma once

#include <memory>

#include "ops/signal/fft_plan.h"

namespace weft {

/// Complex transforms of `count` dense lines of length n.
///
/// A line too long for the cache is seen as a matrix: its columns are transformed, multiplied by twiddle
/// factors, transposed, and transformed again. That takes a third of the time of FFTW's estimated plan, and
/// lets threads share one transform. A long line whose length has a large prime factor makes no such matrix.
/// It becomes a convolution with a chirp (Bluestein's algorithm), which can be padded to a length that does.
/// So no single call of the library takes long.
template <class Real>
class ComplexFft {
 public:
  using Value = Complex<Real>;

  /// If n is long, `count` must be 1.
  ComplexFft(bool inverse, int64_t n, int64_t count);

  /// Whether execute() has work for several threads.
  bool splits() const { return second_ != nullptr || padded_ != nullptr; }
  /// For an execute() on this many threads; a multiple of kAlignment.
  int64_t work_bytes(int threads) const;
  /// As FftPlan::execute.
  void execute(const Value* input, Value* output, Workers& workers, std::byte* work) const;

 private:
  void prepare_chirp(bool inverse, int64_t n);
  void convolve_with_chirp(const Value* input, Value* output, Workers& workers, std::byte* work) const;
  int64_t strip_bytes() const;
  void transform_first(const Value* input, Value* output, int64_t strip, std::byte* work) const;
  void transform_second(Value* output, int64_t strip, std::byte* work) const;

  int64_t rows_;
  int64_t columns_;
  std::unique_ptr<FftPlan> first_;
  std::unique_ptr<FftPlan> second_;
  // The twiddles of a column are the product of those of its strip and those of its place in the strip.
  Tensor strip_twiddles_;
  Tensor place_twiddles_;
  // In place of all those, for a convolution.
  std::unique_ptr<ComplexFft> padded_;
  Tensor chirp_;
  Tensor response_;
};

}  // namespace weft
