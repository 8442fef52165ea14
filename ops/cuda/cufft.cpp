#include "ops/cuda/cufft.h"

#include <cufftXt.h>

namespace weft::cuda {
namespace {

static_assert(std::is_same_v<cufftHandle, int>);

// cuFFT has no function that names its errors.
void check(cufftResult status, std::string_view call) {
  if (status == CUFFT_SUCCESS) return;
  if (status == CUFFT_ALLOC_FAILED) fail(ErrorCode::kOutOfMemory, call, " failed: out of memory");
  if (status == CUFFT_INVALID_SIZE)
    fail(ErrorCode::kUnsupported, call, " failed: cuFFT has no plan of this size");
  fail(ErrorCode::kDevice, call, " failed with the cufftResult ", static_cast<int>(status));
}

cufftType type_of(const FftLayout& layout) {
  const bool single = layout.precision == DType::kFloat32;
  if (layout.kind == FftKind::kRealForward) return single ? CUFFT_R2C : CUFFT_D2Z;
  if (layout.kind == FftKind::kRealInverse) return single ? CUFFT_C2R : CUFFT_Z2D;
  return single ? CUFFT_C2C : CUFFT_Z2Z;
}

}  // namespace

// Once this has returned, the destructor runs even if the other constructor fails.
CufftPlan::CufftPlan(int device) : device_(device) { WEFT_CUDA_CALL(cufftCreate, &handle_); }

CufftPlan::CufftPlan(const Queue& queue, const FftLayout& layout) : CufftPlan(queue.device) {
  const FftPass pass{.kind = layout.kind, .n = layout.n};
  long long n = layout.n;
  // Without these two, the strides and distances would be ignored.
  long long input_length = pass.input_length();
  long long output_length = pass.output_length();
  WEFT_CUDA_CALL(cufftSetAutoAllocation, handle_, 0);
  WEFT_CUDA_CALL(cufftMakePlanMany64, handle_, 1, &n, &input_length, layout.input_stride,
                 layout.input_distance, &output_length, layout.output_stride, layout.output_distance,
                 type_of(layout), layout.batch, &work_bytes_);
  WEFT_CUDA_CALL(cufftSetStream, handle_, queue.stream);
}

CufftPlan::~CufftPlan() {
  const DeviceScope scope(device_);
  cufftDestroy(handle_);
}

void CufftPlan::execute(KernelContext& c, const FftCalls& calls, const Tensor& input,
                        const Tensor& output) const {
  WEFT_CUDA_CALL(cufftSetWorkArea, handle_, c.scratch<std::byte>(static_cast<int64_t>(work_bytes_)));
  for (int64_t call = 0; call < calls.count; ++call) {
    WEFT_CUDA_CALL(cufftXtExec, handle_,
                   input.bytes() + call * calls.input_step * element_size(input.dtype()),
                   output.bytes() + call * calls.output_step * element_size(output.dtype()),
                   is_inverse(calls.layout.kind) ? CUFFT_INVERSE : CUFFT_FORWARD);
  }
}

}  // namespace weft::cuda
