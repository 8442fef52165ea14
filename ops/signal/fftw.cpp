#include <fftw3.h>

#include <array>

#include "ops/signal/fft_plan.h"
#include "os/fork.h"

namespace weft {
namespace {

// FFTW's planner is one per process, and only executing a plan is thread-safe.
Mutex::Lock lock_planner() {
  static constinit Mutex planner;
  return Mutex::Lock(planner);
}

template <class Value, auto kPlan, auto kExecute, auto kDestroy>
class FftwPlan final : public FftPlan {
 public:
  FftwPlan(bool inverse, int64_t n, int64_t count) : plan_(make(inverse, n, count)) {
    require(plan_ != nullptr, ErrorCode::kUnsupported, "FFTW has no plan for the length ", n);
  }
  ~FftwPlan() override {
    const auto lock = lock_planner();
    kDestroy(plan_);
  }

  void execute(const void* input, void* output) const override {
    kExecute(plan_, static_cast<Value*>(const_cast<void*>(input)), static_cast<Value*>(output));
  }

 private:
  // A timed plan could round differently from run to run. An estimated one looks only at its arrays'
  // alignment.
  static auto make(bool inverse, int64_t n, int64_t count) {
    alignas(kFftAlignment) std::array<Value, 1> input{};
    alignas(kFftAlignment) std::array<Value, 1> output{};
    const fftw_iodim64 transform{n, 1, 1};
    const fftw_iodim64 batch{count, n, n};
    const auto lock = lock_planner();
    return kPlan(1, &transform, 1, &batch, input.data(), output.data(),
                 inverse ? FFTW_BACKWARD : FFTW_FORWARD, FFTW_ESTIMATE | FFTW_PRESERVE_INPUT);
  }

  decltype(make(false, 0, 0)) plan_;
};

using SinglePlan = FftwPlan<fftwf_complex, fftwf_plan_guru64_dft, fftwf_execute_dft, fftwf_destroy_plan>;
using DoublePlan = FftwPlan<fftw_complex, fftw_plan_guru64_dft, fftw_execute_dft, fftw_destroy_plan>;

}  // namespace

// For larger ones it has algorithms that allocate in every transform.
int64_t largest_radix() { return 31; }

std::unique_ptr<FftPlan> plan_fft(DType precision, bool inverse, int64_t n, int64_t count) {
  if (precision == DType::kFloat32) return std::make_unique<SinglePlan>(inverse, n, count);
  return std::make_unique<DoublePlan>(inverse, n, count);
}

}  // namespace weft
