// The FFT library of a build with WEFT_FFTW=OFF.
#include <complex>
#include <kissfft/kissfft.hh>

#include "ops/signal/fft_plan.h"

namespace weft {
namespace {

template <class Real>
class KissPlan final : public FftPlan {
  using Value = std::complex<Real>;

 public:
  KissPlan(bool inverse, int64_t n, int64_t count) : n_(n), count_(count), kiss_(n, inverse) {}

  void execute(const void* input, void* output) const override {
    const auto* x = static_cast<const Value*>(input);
    auto* y = static_cast<Value*>(output);
    for (int64_t line = 0; line < count_; ++line, x += n_, y += n_) {
      if (n_ == 1) {
        *y = *x;
      } else {
        kiss_.transform(x, y);
      }
    }
  }

 private:
  int64_t n_;
  int64_t count_;
  kissfft<Real> kiss_;
};

}  // namespace

// On larger ones it is quadratic, allocates, and is not thread-safe.
int64_t largest_radix() { return 5; }

std::unique_ptr<FftPlan> plan_fft(DType precision, bool inverse, int64_t n, int64_t count) {
  if (precision == DType::kFloat32) return std::make_unique<KissPlan<float>>(inverse, n, count);
  return std::make_unique<KissPlan<double>>(inverse, n, count);
}

}  // namespace weft
