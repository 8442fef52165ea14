#include "ops/cuda/cufft.h"

#include <cufftXt.h>

#include "ops/cuda/library.h"
#include "ops/cuda/recent.h"

namespace weft::cuda {
namespace {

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
CufftPlan::CufftPlan(int device) : device_(device), destroy_(WEFT_LIBRARY_FUNCTION(kCufft, cufftDestroy)) {
  WEFT_LIBRARY_CALL(kCufft, cufftCreate, &handle_);
}

CufftPlan::CufftPlan(const Queue& queue, const FftLayout& layout) : CufftPlan(queue.device) {
  const FftPass pass{.kind = layout.kind, .n = layout.n};
  long long n = layout.n;
  // Without these two, the strides and distances would be ignored.
  long long input_length = pass.input_length();
  long long output_length = pass.output_length();
  WEFT_LIBRARY_CALL(kCufft, cufftSetAutoAllocation, handle_, 0);
  WEFT_LIBRARY_CALL(kCufft, cufftMakePlanMany64, handle_, 1, &n, &input_length, layout.input_stride,
                    layout.input_distance, &output_length, layout.output_stride, layout.output_distance,
                    type_of(layout), layout.batch, &work_bytes_);
  WEFT_LIBRARY_CALL(kCufft, cufftSetStream, handle_, queue.stream);
}

CufftPlan::~CufftPlan() {
  const DeviceScope scope(device_);
  const auto lock = exclude_captures();
  if (!is_exiting()) destroy_(handle_);
}

std::shared_ptr<const CufftPlan> CufftPlan::of(KernelContext& c, const FftLayout& layout) {
  return c.services().resource<Recent<FftLayout, const CufftPlan>>().find_or_make(layout, [&] {
    require_not_recording(queue_of(c), "planning a transform");
    const auto lock = exclude_captures();
    return std::make_shared<const CufftPlan>(queue_of(c), layout);
  });
}

void CufftPlan::execute(KernelContext& c, const FftCalls& calls, const Tensor& input,
                        const Tensor& output) const {
  stream_for_foreign_work(queue_of(c));
  WEFT_LIBRARY_CALL(kCufft, cufftSetWorkArea, handle_,
                    c.scratch<std::byte>(static_cast<int64_t>(work_bytes_)));
  for (int64_t call = 0; call < calls.count; ++call) {
    WEFT_LIBRARY_CALL(kCufft, cufftXtExec, handle_,
                      input.bytes() + call * calls.input_step * element_size(input.dtype()),
                      output.bytes() + call * calls.output_step * element_size(output.dtype()),
                      is_inverse(calls.layout.kind) ? CUFFT_INVERSE : CUFFT_FORWARD);
  }
}

}  // namespace weft::cuda
