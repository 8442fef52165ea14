#include <array>
#include <utility>

#include "ops/cuda/copy.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/map.cuh"
#include "ops/signal/fft.cuh"

namespace weft::cuda {
namespace {

// A pass along an inner axis that takes more calls than this is turned to run along the last.
constexpr int64_t kMostCalls = 8;

template <class Real>
struct Times {
  WEFT_HOST_DEVICE Real operator()(Real x) const { return x * factor; }

  Real factor;
};

template <class Real>
void scale(const Queue& queue, const Tensor& dense, double factor) {
  const Tensor reals(kDTypeOf<Real>, {dense.byte_size() / int64_t{sizeof(Real)}}, dense.bytes());
  map<Real, Real>(queue, Times<Real>{static_cast<Real>(factor)}, reals, reals);
}

// cuFFT gives nonsense, at some sizes, unless the spectrum of a real signal is real at these two frequencies.
template <class Real>
struct ClearImaginaryEnds {
  WEFT_HOST_DEVICE void operator()(int64_t line) const {
    Complex<Real>* spectrum = spectra + line * (n / 2 + 1);
    spectrum[0].im = 0;
    if (n % 2 == 0) spectrum[n / 2].im = 0;
  }

  Complex<Real>* spectra;
  int64_t n;
};

template <class Real>
void clear_imaginary_ends(const Queue& queue, const Tensor& spectra, int64_t n) {
  launch(queue, spectra.size() / spectra.dim(-1), ClearImaginaryEnds<Real>{spectra.data<Complex<Real>>(), n});
}

BUILD_SINGLE_TEMPLATE(template void scale, (const Queue&, const Tensor&, double), WEFT_REAL_TYPES);
BUILD_SINGLE_TEMPLATE(template void clear_imaginary_ends, (const Queue&, const Tensor&, int64_t),
                      WEFT_REAL_TYPES);

Tensor with_axis_last(const Tensor& tensor, int axis) {
  Shape order;
  for (int other = 0; other < tensor.rank(); ++other) {
    if (other != axis) order.push_back(other);
  }
  order.push_back(axis);
  return tensor.permuted(order);
}

// Which way a pass goes must not depend on addresses, but whether its ends are copied may.
bool suits_cufft(const Tensor& tensor) {
  return tensor.dense() &&
         reinterpret_cast<intptr_t>(tensor.bytes()) % element_size(complex_dtype(tensor.dtype())) == 0;
}

// The input itself, or a copy that is dense, of the right dtype and length, and safe to overwrite.
Tensor prepared(KernelContext& c, const FftPass& pass, const Tensor& x) {
  const DType complex = complex_dtype(x.dtype());
  const DType dtype = pass.kind == FftKind::kRealForward ? real_dtype(complex) : complex;
  Shape shape = x.shape();
  shape[pass.axis] = pass.input_length();
  if (pass.kind != FftKind::kRealInverse && x.dtype() == dtype && x.shape() == shape && suits_cufft(x))
    return x;
  Tensor ready = c.scratch_tensor(dtype, shape);
  const int64_t kept = std::min(x.dim(pass.axis), pass.input_length());
  if (kept < pass.input_length()) clear(queue_of(c), ready);
  convert(queue_of(c), narrowed(x, pass.axis, 0, kept), narrowed(ready, pass.axis, 0, kept));
  if (pass.kind == FftKind::kRealInverse) {
    BUILD_SINGLE_SELECTOR(real_dtype(dtype), clear_imaginary_ends, (queue_of(c), ready, pass.n),
                          WEFT_REAL_TYPES);
  }
  return ready;
}

template <FftKind kKind>
class Transform final : public Kernel {
 public:
  explicit Transform(KernelContext& c) : passes_(fft_passes(kKind, c)) {}

  void run(KernelContext& c) override {
    if (c.input().size() == 0) return clear(queue_of(c), c.output());
    Tensor x = c.input();
    double factor = 1;
    for (int i = 0; i + 1 < passes_.size(); ++i) {
      FftPass pass = passes_[i];
      factor *= std::exchange(pass.scale, 1);
      x = runners_[i].run(c, pass, x);
    }
    FftPass last = passes_.back();
    last.scale *= factor;
    runners_[passes_.size() - 1].run(c, last, x, c.output());
  }

 private:
  PerAxis<FftPass> passes_;
  std::array<FftRunner, kMaxRank> runners_;
};

}  // namespace

// Real passes always run along the last axis: a second call could start at a misaligned real.
void FftRunner::run(KernelContext& c, FftPass pass, Tensor x, Tensor y) {
  if (is_real(pass.kind) || fft_calls(pass, y.dtype(), y.shape()).count > kMostCalls) {
    x = with_axis_last(x, pass.axis);
    y = with_axis_last(y, pass.axis);
    pass.axis = y.rank() - 1;
  }
  const Tensor result = suits_cufft(y) ? y : c.scratch_tensor(y.dtype(), y.shape());
  const FftCalls calls = fft_calls(pass, y.dtype(), y.shape());
  if (!plan_) plan_ = CufftPlan::of(c, calls.layout);
  plan_->execute(c, calls, prepared(c, pass, x), result);
  if (pass.scale != 1) {
    BUILD_SINGLE_SELECTOR(real_dtype(y.dtype()), scale, (queue_of(c), result, pass.scale), WEFT_REAL_TYPES);
  }
  if (!suits_cufft(y)) copy(queue_of(c), result, y);
}

Tensor FftRunner::run(KernelContext& c, const FftPass& pass, const Tensor& x) {
  Tensor y = c.scratch_tensor(pass.output_dtype(complex_dtype(x.dtype())), pass.output_shape(x.shape()));
  run(c, pass, x, y);
  return y;
}

WEFT_CUDA_KERNELS(fft) {
  for (const char* op : {"fft", "fftn"}) table.add<Transform<FftKind::kForward>>(op).library = &kCufft;
  for (const char* op : {"ifft", "ifftn"}) table.add<Transform<FftKind::kInverse>>(op).library = &kCufft;
  for (const char* op : {"rfft", "rfftn"}) table.add<Transform<FftKind::kRealForward>>(op).library = &kCufft;
  for (const char* op : {"irfft", "irfftn"})
    table.add<Transform<FftKind::kRealInverse>>(op).library = &kCufft;
}

}  // namespace weft::cuda
