// Spectral analysis and filtering.
#include "ops/cuda/copy.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/cuda/map.cuh"
#include "ops/signal/fft.cuh"
#include "ops/signal/fft_convolve.h"
#include "ops/signal/framing.h"

namespace weft::cuda {
namespace {

struct Product {
  template <class A, class B>
  WEFT_HOST_DEVICE A operator()(A a, B b) const {
    return a * b;
  }
};

template <class T>
void apply_window(KernelContext& c, const Tensor& frames, const Tensor& y) {
  map<T, T, RealOf<T>>(queue_of(c), Product(), y, frames, c.input(1));
}

class ShortTimeTransform final : public Kernel {
 public:
  explicit ShortTimeTransform(const KernelContext& /*c*/) {}

  void run(KernelContext& given) override {
    with_halves_widened(given, [&](KernelContext& c) {
      const Stft stft = stft_of(c);
      const Tensor frames = c.has_input(1) ? c.scratch_tensor(c.dtype(), stft.frames.shape()) : stft.frames;
      if (c.has_input(1)) {
        BUILD_SINGLE_SELECTOR(c.dtype(), apply_window, (c, stft.frames, frames), WEFT_BLAS_TYPES);
      }
      fft_.run(c, stft.pass, frames, c.output());
    });
  }

 private:
  FftRunner fft_;
};

template <class Real>
struct FindPeak {
  struct Shared {
    Real peaks[kBlockThreads];
  };

  WEFT_HOST_DEVICE void operator()(const Block& block, Shared& shared, int64_t /*task*/) const {
    const Real found = block.fold(
        shared.peaks, length, Real{0}, [&](int64_t i) { return window[i] * window[i]; },
        [](Real a, Real b) { return a < b ? b : a; });
    block.share(1, [&](int64_t /*i*/) { *peak = found; });
  }

  const Real* window;
  int64_t length;
  Real* peak;
};

template <class Real>
void overlap_add(KernelContext& c, const Istft& istft, const Tensor& transformed) {
  const Real* window = c.has_input(1) ? scratch_copy(c, c.input(1), c.dtype(1)).data<Real>() : nullptr;
  Real* peak = c.scratch<Real>(1);
  if (window != nullptr)
    launch_blocks(queue_of(c), 1, threads_for(istft.length), FindPeak<Real>{window, istft.length, peak});
  const Real* frames = transformed.data<Real>();
  Real* y = c.output().data<Real>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t at) {
    y[at] = istft.sample(frames, window, window != nullptr ? *peak : Real{1}, at);
  });
}

class InverseShortTimeTransform final : public Kernel {
 public:
  explicit InverseShortTimeTransform(const KernelContext& c) : istft_(c) {}

  void run(KernelContext& c) override {
    BUILD_SINGLE_SELECTOR(c.output().dtype(), overlap_add, (c, istft_, fft_.run(c, istft_.pass, c.input())),
                          WEFT_REAL_TYPES);
  }

 private:
  Istft istft_;
  FftRunner fft_;
};

template <class T>
void multiply_spectra(const Queue& queue, const Tensor& a, const Tensor& b, const Tensor& y) {
  map<T, T, T>(queue, Product(), y, a, b);
}

class FftConvolution final : public Kernel {
 public:
  explicit FftConvolution(const KernelContext& /*c*/) {}

  void run(KernelContext& given) override {
    with_halves_widened(given, [&](KernelContext& c) {
      const auto transform = [&](int index, const FftPass& pass, const Tensor& x) {
        return ffts_[index].run(c, pass, x);
      };
      const auto multiply = [&](const Tensor& a, const Tensor& b, const Tensor& y) {
        BUILD_SINGLE_SELECTOR(y.dtype(), multiply_spectra, (queue_of(c), a, b, y), WEFT_COMPLEX_TYPES);
      };
      copy(queue_of(c), convolve_by_fft(c, transform, multiply), c.output());
    });
  }

 private:
  std::array<FftRunner, 3> ffts_;
};

}  // namespace

WEFT_CUDA_KERNELS(stft) {
  table.add<ShortTimeTransform>("stft").library = &kCufft;
  table.add<InverseShortTimeTransform>("istft").library = &kCufft;
  table.add<FftConvolution>("fftConvolve").library = &kCufft;
  table.add<Tabulated>("window");
  table.add<Tabulated>("melFilters");
}

}  // namespace weft::cuda
