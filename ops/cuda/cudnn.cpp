#include "ops/cuda/cudnn.h"

#include <algorithm>
#include <array>
#include <climits>

#include "ops/cuda/library_types.h"
#include "ops/cuda/recent.h"

namespace weft::cuda {
namespace {

constexpr size_t kMostWorkBytes = size_t{1} << 30U;

void check(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  WEFT_LIBRARY_FUNCTION(kCudnn, cudnnGetLastErrorString)(detail.data(), detail.size());
  const bool out_of_memory = status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                             status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  fail(out_of_memory ? ErrorCode::kOutOfMemory : ErrorCode::kDevice, call,
       " failed: ", WEFT_LIBRARY_FUNCTION(kCudnn, cudnnGetErrorString)(status), ' ',
       printable(detail.data()));
}

bool is_refusal(cudnnStatus_t status) { return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED; }

cudnnHandle_t cudnn_of(KernelContext& c) {
  const Queue& queue = queue_of(c);
  return c.services().resource<HandleLease<cudnnHandle_t>>().get(
      queue, [](cudnnHandle_t* handle) { WEFT_LIBRARY_CALL(kCudnn, cudnnCreate, handle); },
      [&](cudnnHandle_t handle) { WEFT_LIBRARY_CALL(kCudnn, cudnnSetStream, handle, queue.stream); });
}

template <class Object>
std::shared_ptr<Object> make_descriptor(cudnnStatus_t (*create)(Object**),
                                        cudnnStatus_t (*destroy)(Object*)) {
  Object* object = nullptr;
  check(create(&object), "making a cuDNN descriptor");
  return {object, [destroy](Object* made) {
            if (!is_exiting()) destroy(made);
          }};
}

#define WEFT_CUDNN_DESCRIPTOR(Kind)                                             \
  make_descriptor(WEFT_LIBRARY_FUNCTION(kCudnn, cudnnCreate##Kind##Descriptor), \
                  WEFT_LIBRARY_FUNCTION(kCudnn, cudnnDestroy##Kind##Descriptor))

cudnnDataType_t cudnn_type(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return CUDNN_DATA_HALF;
    case DType::kBFloat16: return CUDNN_DATA_BFLOAT16;
    case DType::kFloat32: return CUDNN_DATA_FLOAT;
    case DType::kFloat64: return CUDNN_DATA_DOUBLE;
    default: fail_for_missing_kernel(dtype, kFloatTypes);
  }
}

// cuDNN takes at least two spatial axes. A Window has trivial ones in front to match.
Shape with_two_spatial_axes(Shape shape) {
  if (shape.size() == 3) shape.insert(2, 1);
  return shape;
}

PerAxis<int> as_ints(const Shape& sizes) {
  PerAxis<int> ints;
  for (const int64_t size : sizes) ints.push_back(as_int(size, "cuDNN"));
  return ints;
}

PerAxis<int> per_spatial_axis(const Window& window, const Shape& images, int64_t WindowAxis::* field) {
  Shape values;
  for (int axis = images.size() == 5 ? 0 : 1; axis < kMaxSpatialRank; ++axis)
    values.push_back(window.axes[axis].*field);
  return as_ints(values);
}

Descriptor<cudnnTensorDescriptor_t> describe_images(DType dtype, const Shape& images) {
  const Shape shape = with_two_spatial_axes(images);
  as_int(element_count(shape), "cuDNN");
  auto descriptor = WEFT_CUDNN_DESCRIPTOR(Tensor);
  WEFT_LIBRARY_CALL(kCudnn, cudnnSetTensorNdDescriptor, descriptor.get(), cudnn_type(dtype), shape.size(),
                    as_ints(shape).data(), as_ints(dense_strides(shape)).data());
  return descriptor;
}

// Left to itself, cuDNN would round float32 to TF32.
cudnnMathType_t math_for(DType dtype, bool tf32) {
  if (dtype == DType::kFloat64) return CUDNN_DEFAULT_MATH;
  return dtype == DType::kFloat32 && !tf32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH;
}

}  // namespace

bool pads_evenly(const Window& window) {
  return std::all_of(window.axes.begin(), window.axes.end(), [](const WindowAxis& axis) {
    const int64_t slack = axis.input + 2 * axis.pad_before - axis.extent();
    return slack >= 0 && slack / axis.stride + 1 == axis.output;
  });
}

std::shared_ptr<CudnnConvolution> CudnnConvolution::of(KernelContext& c, const Problem& problem) {
  return c.services().resource<Recent<Problem, CudnnConvolution>>().find_or_make(problem, [&] {
    require_not_recording(queue_of(c), "choosing a convolution's algorithm");
    return std::make_shared<CudnnConvolution>(c, problem);
  });
}

CudnnConvolution::CudnnConvolution(KernelContext& c, const Problem& problem)
    : transposed_(problem.transposed),
      from_(describe_images(problem.dtype, problem.from)),
      to_(describe_images(problem.dtype, problem.to)),
      filters_(WEFT_CUDNN_DESCRIPTOR(Filter)),
      convolution_(WEFT_CUDNN_DESCRIPTOR(Convolution)) {
  const PerAxis<int> filter_shape = as_ints(with_two_spatial_axes(problem.filters));
  WEFT_LIBRARY_CALL(kCudnn, cudnnSetFilterNdDescriptor, filters_.get(), cudnn_type(problem.dtype),
                    CUDNN_TENSOR_NCHW, filter_shape.size(), filter_shape.data());
  const auto each = [&](int64_t WindowAxis::* field) {
    return per_spatial_axis(problem.window, problem.from, field);
  };
  WEFT_LIBRARY_CALL(kCudnn, cudnnSetConvolutionNdDescriptor, convolution_.get(), filter_shape.size() - 2,
                    each(&WindowAxis::pad_before).data(), each(&WindowAxis::stride).data(),
                    each(&WindowAxis::dilation).data(), CUDNN_CROSS_CORRELATION,
                    problem.dtype == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
  WEFT_LIBRARY_CALL(kCudnn, cudnnSetConvolutionGroupCount, convolution_.get(),
                    as_int(problem.groups, "cuDNN"));
  const cudnnMathType_t math = math_for(problem.dtype, queue_of(c).tf32);
  WEFT_LIBRARY_CALL(kCudnn, cudnnSetConvolutionMathType, convolution_.get(), math);

  // An algorithm may be listed twice: with tensor cores, and without.
  constexpr int kMostRanked =
      2 * std::max<int>(CUDNN_CONVOLUTION_FWD_ALGO_COUNT, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT);
  int count = 0;
  cudnnStatus_t status{};
  if (transposed_) {
    std::array<cudnnConvolutionBwdDataAlgoPerf_t, kMostRanked> ranked{};
    status = WEFT_LIBRARY_FUNCTION(kCudnn, cudnnGetConvolutionBackwardDataAlgorithm_v7)(
        cudnn_of(c), filters_.get(), to_.get(), convolution_.get(), from_.get(), kMostRanked, &count,
        ranked.data());
    keep_usable<cudnnConvolutionBwdDataAlgoPerf_t>(std::span(ranked).first(count), math);
  } else {
    std::array<cudnnConvolutionFwdAlgoPerf_t, kMostRanked> ranked{};
    status = WEFT_LIBRARY_FUNCTION(kCudnn, cudnnGetConvolutionForwardAlgorithm_v7)(
        cudnn_of(c), from_.get(), filters_.get(), convolution_.get(), to_.get(), kMostRanked, &count,
        ranked.data());
    keep_usable<cudnnConvolutionFwdAlgoPerf_t>(std::span(ranked).first(count), math);
  }
  if (!is_refusal(status)) check(status, "ranking cuDNN's algorithms");
}

// cuDNN's ranking, and not a timing, so that each run of a program rounds as the last one did.
template <class Candidate>
void CudnnConvolution::keep_usable(std::span<const Candidate> ranked, cudnnMathType_t math) {
  for (auto candidate = ranked.rbegin(); candidate != ranked.rend(); ++candidate) {
    const bool rounds = candidate->mathType == CUDNN_TENSOR_OP_MATH ||
                        candidate->mathType == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION;
    if (candidate->status == CUDNN_STATUS_SUCCESS && candidate->determinism == CUDNN_DETERMINISTIC &&
        candidate->memory <= kMostWorkBytes && !(rounds && math == CUDNN_FMA_MATH))
      algorithms_.push_back({candidate->algo, math == CUDNN_FMA_MATH ? math : candidate->mathType});
  }
}

cudnnStatus_t CudnnConvolution::try_forward(KernelContext& c, const Tensor& x, const Tensor& weights,
                                            const Tensor& y) const {
  const auto algorithm = static_cast<cudnnConvolutionFwdAlgo_t>(algorithms_.back().number);
  size_t bytes = 0;
  const cudnnStatus_t status = WEFT_LIBRARY_FUNCTION(kCudnn, cudnnGetConvolutionForwardWorkspaceSize)(
      cudnn_of(c), from_.get(), filters_.get(), convolution_.get(), to_.get(), algorithm, &bytes);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  return WEFT_LIBRARY_FUNCTION(kCudnn, cudnnConvolutionForward)(
      cudnn_of(c), Coefficient(x.dtype(), 1).address(), from_.get(), x.bytes(), filters_.get(),
      weights.bytes(), convolution_.get(), algorithm, c.scratch<std::byte>(static_cast<int64_t>(bytes)),
      bytes, Coefficient(x.dtype(), 0).address(), to_.get(), y.bytes());
}

cudnnStatus_t CudnnConvolution::try_transposed(KernelContext& c, const Tensor& x, const Tensor& weights,
                                               const Tensor& y) const {
  const auto algorithm = static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithms_.back().number);
  size_t bytes = 0;
  const cudnnStatus_t status = WEFT_LIBRARY_FUNCTION(kCudnn, cudnnGetConvolutionBackwardDataWorkspaceSize)(
      cudnn_of(c), filters_.get(), to_.get(), convolution_.get(), from_.get(), algorithm, &bytes);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  return WEFT_LIBRARY_FUNCTION(kCudnn, cudnnConvolutionBackwardData)(
      cudnn_of(c), Coefficient(x.dtype(), 1).address(), filters_.get(), weights.bytes(), to_.get(), x.bytes(),
      convolution_.get(), algorithm, c.scratch<std::byte>(static_cast<int64_t>(bytes)), bytes,
      Coefficient(x.dtype(), 0).address(), from_.get(), y.bytes());
}

// The ranking is a heuristic, so an algorithm that it names may still refuse.
bool CudnnConvolution::run(KernelContext& c, const Tensor& x, const Tensor& weights, const Tensor& y) {
  for (; !algorithms_.empty(); algorithms_.pop_back()) {
    WEFT_LIBRARY_CALL(kCudnn, cudnnSetConvolutionMathType, convolution_.get(), algorithms_.back().math);
    const cudnnStatus_t status =
        transposed_ ? try_transposed(c, x, weights, y) : try_forward(c, x, weights, y);
    if (is_refusal(status)) continue;
    check(status, "cuDNN's convolution");
    return true;
  }
  return false;
}

bool cudnn_can_pool(const Window& window, const Tensor& x) {
  const auto plain = [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.pad_before == axis.pad_after && axis.pad_before < axis.kernel;
  };
  return kRealTypes.contains(x.dtype()) && x.size() > 0 && x.size() <= INT_MAX && pads_evenly(window) &&
         std::all_of(window.axes.begin(), window.axes.end(), plain);
}

void cudnn_pool(KernelContext& c, cudnnPoolingMode_t mode, const Window& window, const Tensor& x,
                const Tensor& y) {
  const auto each = [&](int64_t WindowAxis::* field) { return per_spatial_axis(window, x.shape(), field); };
  const PerAxis<int> kernel = each(&WindowAxis::kernel);
  const auto pooling = WEFT_CUDNN_DESCRIPTOR(Pooling);
  WEFT_LIBRARY_CALL(kCudnn, cudnnSetPoolingNdDescriptor, pooling.get(), mode, CUDNN_PROPAGATE_NAN,
                    kernel.size(), kernel.data(), each(&WindowAxis::pad_before).data(),
                    each(&WindowAxis::stride).data());
  WEFT_LIBRARY_CALL(kCudnn, cudnnPoolingForward, cudnn_of(c), pooling.get(),
                    Coefficient(x.dtype(), 1).address(), describe_images(x.dtype(), x.shape()).get(),
                    x.bytes(), Coefficient(x.dtype(), 0).address(),
                    describe_images(y.dtype(), y.shape()).get(), y.bytes());
}

}  // namespace weft::cuda
