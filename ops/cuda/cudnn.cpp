#include "ops/cuda/cudnn.h"

#include <algorithm>
#include <array>
#include <climits>

#include "ops/cuda/library_types.h"

namespace weft::cuda {
namespace {

constexpr size_t kMostWorkBytes = size_t{1} << 30U;

void check(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  fail(ErrorCode::kDevice, call, " failed: ", cudnnGetErrorString(status), ' ', printable(detail.data()));
}

cudnnHandle_t cudnn_of(KernelContext& c) {
  using Handle = Owned<cudnnHandle_t, cudnnDestroy>;
  auto& kept = c.services().resource<Handle>();
  if (kept) return kept.get();
  cudnnHandle_t handle = nullptr;
  WEFT_CUDA_CALL(cudnnCreate, &handle);
  Handle made(handle);
  WEFT_CUDA_CALL(cudnnSetStream, handle, queue_of(c).stream);
  kept = std::move(made);
  return handle;
}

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

ImagesDescriptor describe_images(DType dtype, const Shape& images) {
  const Shape shape = with_two_spatial_axes(images);
  as_int(element_count(shape), "cuDNN");
  cudnnTensorDescriptor_t descriptor = nullptr;
  WEFT_CUDA_CALL(cudnnCreateTensorDescriptor, &descriptor);
  ImagesDescriptor owned(descriptor);
  WEFT_CUDA_CALL(cudnnSetTensorNdDescriptor, descriptor, cudnn_type(dtype), shape.size(),
                 as_ints(shape).data(), as_ints(dense_strides(shape)).data());
  return owned;
}

// Left to itself, cuDNN would round float32 to TF32.
cudnnMathType_t math_for(DType dtype, bool tf32) {
  if (dtype == DType::kFloat64) return CUDNN_DEFAULT_MATH;
  return dtype == DType::kFloat32 && !tf32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH;
}

// cuDNN's ranking, and not a timing, so that each run of a program rounds as the last one did.
template <class Candidate>
const Candidate& first_usable(std::span<const Candidate> ranked, cudnnMathType_t math) {
  const auto usable = [&](const Candidate& candidate) {
    const bool rounds = candidate.mathType == CUDNN_TENSOR_OP_MATH ||
                        candidate.mathType == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION;
    return candidate.status == CUDNN_STATUS_SUCCESS && candidate.determinism == CUDNN_DETERMINISTIC &&
           candidate.memory <= kMostWorkBytes && !(rounds && math == CUDNN_FMA_MATH);
  };
  const auto found = std::find_if(ranked.begin(), ranked.end(), usable);
  require(found != ranked.end(), ErrorCode::kUnsupported,
          "cuDNN has no repeatable algorithm for it; place the node on the CPU");
  return *found;
}

}  // namespace

bool pads_evenly(const Window& window) {
  return std::all_of(window.axes.begin(), window.axes.end(), [](const WindowAxis& axis) {
    const int64_t room = axis.input + 2 * axis.pad_before - axis.extent();
    return room >= 0 && room / axis.stride + 1 == axis.output;
  });
}

CudnnConvolution::CudnnConvolution(KernelContext& c, Direction direction, const Window& window,
                                   const Shape& from, const Tensor& weights, const Shape& to, int64_t groups)
    : direction_(direction),
      math_(math_for(weights.dtype(), queue_of(c).tf32)),
      from_(describe_images(weights.dtype(), from)),
      to_(describe_images(weights.dtype(), to)) {
  const PerAxis<int> filter_shape = as_ints(with_two_spatial_axes(weights.shape()));
  cudnnFilterDescriptor_t filters = nullptr;
  WEFT_CUDA_CALL(cudnnCreateFilterDescriptor, &filters);
  filters_.reset(filters);
  WEFT_CUDA_CALL(cudnnSetFilterNdDescriptor, filters, cudnn_type(weights.dtype()), CUDNN_TENSOR_NCHW,
                 filter_shape.size(), filter_shape.data());

  const auto each = [&](int64_t WindowAxis::* field) { return per_spatial_axis(window, from, field); };
  cudnnConvolutionDescriptor_t convolution = nullptr;
  WEFT_CUDA_CALL(cudnnCreateConvolutionDescriptor, &convolution);
  convolution_.reset(convolution);
  WEFT_CUDA_CALL(cudnnSetConvolutionNdDescriptor, convolution, filter_shape.size() - 2,
                 each(&WindowAxis::pad_before).data(), each(&WindowAxis::stride).data(),
                 each(&WindowAxis::dilation).data(), CUDNN_CROSS_CORRELATION,
                 weights.dtype() == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
  WEFT_CUDA_CALL(cudnnSetConvolutionGroupCount, convolution, as_int(groups, "cuDNN"));
  WEFT_CUDA_CALL(cudnnSetConvolutionMathType, convolution, math_);
  if (direction == Direction::kForward) {
    choose_forward(cudnn_of(c));
  } else {
    choose_transposed(cudnn_of(c));
  }
}

// An algorithm may be listed twice: with tensor cores, and without.
void CudnnConvolution::choose_forward(cudnnHandle_t handle) {
  std::array<cudnnConvolutionFwdAlgoPerf_t, 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> ranked{};
  int count = 0;
  WEFT_CUDA_CALL(cudnnGetConvolutionForwardAlgorithm_v7, handle, from_.get(), filters_.get(),
                 convolution_.get(), to_.get(), static_cast<int>(ranked.size()), &count, ranked.data());
  const auto& best = first_usable<cudnnConvolutionFwdAlgoPerf_t>(std::span(ranked).first(count), math_);
  forward_ = best.algo;
  if (math_ != CUDNN_FMA_MATH) WEFT_CUDA_CALL(cudnnSetConvolutionMathType, convolution_.get(), best.mathType);
  WEFT_CUDA_CALL(cudnnGetConvolutionForwardWorkspaceSize, handle, from_.get(), filters_.get(),
                 convolution_.get(), to_.get(), forward_, &work_bytes_);
}

void CudnnConvolution::choose_transposed(cudnnHandle_t handle) {
  std::array<cudnnConvolutionBwdDataAlgoPerf_t, 2 * CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT> ranked{};
  int count = 0;
  WEFT_CUDA_CALL(cudnnGetConvolutionBackwardDataAlgorithm_v7, handle, filters_.get(), to_.get(),
                 convolution_.get(), from_.get(), static_cast<int>(ranked.size()), &count, ranked.data());
  const auto& best = first_usable<cudnnConvolutionBwdDataAlgoPerf_t>(std::span(ranked).first(count), math_);
  transposed_ = best.algo;
  if (math_ != CUDNN_FMA_MATH) WEFT_CUDA_CALL(cudnnSetConvolutionMathType, convolution_.get(), best.mathType);
  WEFT_CUDA_CALL(cudnnGetConvolutionBackwardDataWorkspaceSize, handle, filters_.get(), to_.get(),
                 convolution_.get(), from_.get(), transposed_, &work_bytes_);
}

void CudnnConvolution::run(KernelContext& c, const Tensor& x, const Tensor& weights, const Tensor& y) const {
  const Coefficient one(x.dtype(), 1);
  const Coefficient zero(x.dtype(), 0);
  auto* work = c.scratch<std::byte>(static_cast<int64_t>(work_bytes_));
  if (direction_ == Direction::kForward) {
    WEFT_CUDA_CALL(cudnnConvolutionForward, cudnn_of(c), one.address(), from_.get(), x.bytes(),
                   filters_.get(), weights.bytes(), convolution_.get(), forward_, work, work_bytes_,
                   zero.address(), to_.get(), y.bytes());
  } else {
    WEFT_CUDA_CALL(cudnnConvolutionBackwardData, cudnn_of(c), one.address(), filters_.get(), weights.bytes(),
                   to_.get(), x.bytes(), convolution_.get(), transposed_, work, work_bytes_, zero.address(),
                   from_.get(), y.bytes());
  }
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
  cudnnPoolingDescriptor_t pooling = nullptr;
  WEFT_CUDA_CALL(cudnnCreatePoolingDescriptor, &pooling);
  const Owned<cudnnPoolingDescriptor_t, cudnnDestroyPoolingDescriptor> owned(pooling);
  WEFT_CUDA_CALL(cudnnSetPoolingNdDescriptor, pooling, mode, CUDNN_PROPAGATE_NAN, kernel.size(),
                 kernel.data(), each(&WindowAxis::pad_before).data(), each(&WindowAxis::stride).data());
  WEFT_CUDA_CALL(cudnnPoolingForward, cudnn_of(c), pooling, Coefficient(x.dtype(), 1).address(),
                 describe_images(x.dtype(), x.shape()).get(), x.bytes(), Coefficient(x.dtype(), 0).address(),
                 describe_images(y.dtype(), y.shape()).get(), y.bytes());
}

}  // namespace weft::cuda
