// cuFFT, as FFTW's advanced interface in double precision, given the same layout.
#include <cufftXt.h>
#include <fftw3.h>

#include <cmath>
#include <map>
#include <mutex>

#include "tests/cuda/emulator/emulator.h"

using namespace weft;
using namespace weft::emulator;

namespace {

constexpr int64_t kWorkBytes = 1000;

struct Side {
  int length;
  int stride;
  int distance;
  cudaDataType type;

  int64_t extent(int batch) const { return int64_t{batch - 1} * distance + int64_t{length - 1} * stride + 1; }
};

struct Plan {
  int n;
  int batch;
  Side input;
  Side output;
  cudaStream_t stream;
  bool has_work_area;
};

struct Plans {
  std::mutex mutex;
  std::map<cufftHandle, Plan> by_handle;
  cufftHandle latest = 0;
};

Plans& plans() {
  static auto* const instance = new Plans;
  return *instance;
}

Plan& plan_of(cufftHandle handle) {
  const std::scoped_lock lock(plans().mutex);
  return plans().by_handle.at(handle);
}

fftw_plan plan_with_fftw(const Plan& plan, double* x, double* y, int sign) {
  const Side& in = plan.input;
  const Side& out = plan.output;
  auto* complex_x = reinterpret_cast<fftw_complex*>(x);
  auto* complex_y = reinterpret_cast<fftw_complex*>(y);
  if (!Elements{x, in.type}.is_complex()) {
    return fftw_plan_many_dft_r2c(1, &plan.n, plan.batch, x, &in.length, in.stride, in.distance, complex_y,
                                  &out.length, out.stride, out.distance, FFTW_ESTIMATE);
  }
  if (Elements{y, out.type}.is_complex()) {
    return fftw_plan_many_dft(1, &plan.n, plan.batch, complex_x, &in.length, in.stride, in.distance,
                              complex_y, &out.length, out.stride, out.distance, sign, FFTW_ESTIMATE);
  }
  for (int64_t line = 0; line < plan.batch; ++line) {
    const fftw_complex* spectrum = complex_x + line * in.distance;
    expect(spectrum[0][1] == 0 && (plan.n % 2 != 0 || spectrum[plan.n / 2 * in.stride][1] == 0),
           "a Hermitian spectrum");
  }
  return fftw_plan_many_dft_c2r(1, &plan.n, plan.batch, complex_x, &in.length, in.stride, in.distance, y,
                                &out.length, out.stride, out.distance, FFTW_ESTIMATE);
}

void transform(const Plan& plan, Elements input, Elements output, int sign) {
  std::vector<double> x = input.parts(plan.input.extent(plan.batch));
  std::vector<double> y(2 * plan.output.extent(plan.batch));
  fftw_plan made = plan_with_fftw(plan, x.data(), y.data(), sign);
  fftw_execute(made);
  fftw_destroy_plan(made);
  for (int64_t line = 0; line < plan.batch; ++line) {
    for (int64_t j = 0; j < plan.output.length; ++j) {
      const int64_t at = line * plan.output.distance + j * plan.output.stride;
      output.set(at, output.is_complex() ? Complex128(y[2 * at], y[2 * at + 1]) : y[at]);
    }
    if (!output.is_complex()) input.set(line * plan.input.distance, NAN);  // cuFFT overwrites it too.
  }
}

}  // namespace

cufftResult cufftCreate(cufftHandle* handle) {
  expect_not_capturing();
  const std::scoped_lock lock(plans().mutex);
  plans().by_handle[*handle = ++plans().latest] = {};
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
  cudaDeviceSynchronize();
  const std::scoped_lock lock(plans().mutex);
  expect(plans().by_handle.erase(handle) == 1, "a plan is destroyed once");
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle /*handle*/, int /*allocates*/) { return CUFFT_SUCCESS; }

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* n, long long* input_length,
                                long long input_stride, long long input_distance, long long* output_length,
                                long long output_stride, long long output_distance, cufftType type,
                                long long batch, size_t* work_bytes) {
  expect(rank == 1 && *n > 0 && batch > 0 && input_length != nullptr && output_length != nullptr,
         "an advanced layout");
  const bool single = type == CUFFT_C2C || type == CUFFT_R2C || type == CUFFT_C2R;
  const auto side = [&](bool real, long long length, long long stride, long long distance) {
    return Side{static_cast<int>(length), static_cast<int>(stride), static_cast<int>(distance),
                real ? (single ? CUDA_R_32F : CUDA_R_64F) : (single ? CUDA_C_32F : CUDA_C_64F)};
  };
  plan_of(handle) = {
      static_cast<int>(*n), static_cast<int>(batch),
      side(type == CUFFT_R2C || type == CUFFT_D2Z, *input_length, input_stride, input_distance),
      side(type == CUFFT_C2R || type == CUFFT_Z2D, *output_length, output_stride, output_distance)};
  *work_bytes = kWorkBytes;
  ++controls().fft_plans;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  plan_of(handle).stream = stream;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* work) {
  expect_on_device(work, kWorkBytes, 256);
  plan_of(handle).has_work_area = true;
  return CUFFT_SUCCESS;
}

cufftResult cufftXtExec(cufftHandle handle, void* input, void* output, int direction) {
  const Plan plan = plan_of(handle);
  const Elements x{input, plan.input.type};
  const Elements y{output, plan.output.type};
  expect(plan.has_work_area && input != output, "a work area, and a transform out of place");
  const int64_t alignment = std::max(x.element_bytes(), y.element_bytes());
  expect_on_device(input, plan.input.extent(plan.batch) * x.element_bytes(), alignment);
  expect_on_device(output, plan.output.extent(plan.batch) * y.element_bytes(), alignment);
  enqueue(plan.stream, [=] { transform(plan, x, y, direction); });
  return CUFFT_SUCCESS;
}
