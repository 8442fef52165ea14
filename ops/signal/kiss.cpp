// The FFT library of a build with WEFT_FFTW=OFF.
#include <algorithm>
#include <complex>
#include <kissfft/kissfft.hh>
#include <vector>

#include "ops/signal/fft_plan.h"

namespace weft {
namespace {

/// KISS FFT has butterflies for the factors 2 to 5. On others it is quadratic and not thread-safe, so such a
/// length becomes a convolution with a chirp (Bluestein's algorithm), which can be padded to a smooth one.
template <class Real>
class KissPlan final : public FftPlan {
  using Value = std::complex<Real>;

 public:
  explicit KissPlan(const FftLayout& layout)
      : layout_(layout),
        length_(kiss_length(layout.n)),
        kiss_(length_, length_ == layout.n && is_inverse(layout.kind)) {
    if (length_ != layout.n) prepare_chirp();
  }

  int64_t work_bytes() const override { return 2 * length_ * static_cast<int64_t>(sizeof(Value)); }

  void execute(const void* input, void* output, std::byte* work) const override {
    auto* buffer = reinterpret_cast<Value*>(work);
    for (int64_t b = 0; b < layout_.batch; ++b) {
      const Value* x = static_cast<const Value*>(input) + b * layout_.input_distance;
      Value* y = static_cast<Value*>(output) + b * layout_.output_distance;
      Value* result = layout_.output_stride == 1 ? y : buffer;
      if (chirp_.empty()) {
        kiss_.transform(x, result, 0, 1, layout_.input_stride);
      } else {
        convolve(x, result, buffer, buffer + length_);
      }
      if (result == y) continue;
      for (int64_t k = 0; k < layout_.n; ++k) y[k * layout_.output_stride] = result[k];
    }
  }

 private:
  static int64_t kiss_length(int64_t n) { return n > 1 && smooth_length(n) == n ? n : smooth_length(2 * n); }

  void prepare_chirp() {
    const int64_t n = layout_.n;
    std::vector<Value> filter(length_);
    for (int64_t k = 0, square = 0; k < n; square = (square + 2 * k + 1) % (2 * n), ++k) {
      const Complex128 root = root_of_unity(square, 2 * n, is_inverse(layout_.kind));
      chirp_.emplace_back(static_cast<Real>(root.re), static_cast<Real>(root.im));
      filter[k] = filter[(length_ - k) % length_] = std::conj(chirp_[k]) / static_cast<Real>(length_);
    }
    response_.resize(length_);
    kiss_.transform(filter.data(), response_.data());
  }

  // The inverse transform of the convolution is a forward one between two conjugations.
  void convolve(const Value* x, Value* y, Value* signal, Value* spectrum) const {
    for (int64_t k = 0; k < layout_.n; ++k) signal[k] = x[k * layout_.input_stride] * chirp_[k];
    std::fill(signal + layout_.n, signal + length_, Value{});
    kiss_.transform(signal, spectrum);
    for (int64_t k = 0; k < length_; ++k) spectrum[k] = std::conj(spectrum[k] * response_[k]);
    kiss_.transform(spectrum, signal);
    for (int64_t k = 0; k < layout_.n; ++k) y[k] = std::conj(signal[k]) * chirp_[k];
  }

  FftLayout layout_;
  int64_t length_;
  kissfft<Real> kiss_;
  std::vector<Value> chirp_;
  std::vector<Value> response_;
};

}  // namespace

std::unique_ptr<FftPlan> plan_fft(const FftLayout& layout) {
  if (layout.precision == DType::kFloat32) return std::make_unique<KissPlan<float>>(layout);
  return std::make_unique<KissPlan<double>>(layout);
}

}  // namespace weft
