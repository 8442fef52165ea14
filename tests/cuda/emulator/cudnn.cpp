// cuDNN's calls that need a GPU. Its descriptors and output sizes need none, so those are the library's own.
#include <cblas.h>
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/cuda/emulator/emulator.h"

using namespace weft;
using namespace weft::emulator;

namespace {

constexpr int64_t kWorkBytes = 1000;
using Sizes = std::array<int, 5>;

// Dense, so the sizes are all there is to know. They end in ones.
struct Images {
  Images(cudnnTensorDescriptor_t descriptor, const void* data) {
    cudnnDataType_t type{};
    Sizes strides{};
    cudnnGetTensorNdDescriptor(descriptor, 5, &type, &rank, sizes.data(), strides.data());
    std::fill(sizes.begin() + rank, sizes.end(), 1);
    expect(rank >= 4 && strides[1] == pixels() && strides[rank - 1] == 1,
           "dense images of two or three axes");
    elements = {data, type == CUDNN_DATA_HALF       ? CUDA_R_16F
                      : type == CUDNN_DATA_BFLOAT16 ? CUDA_R_16BF
                      : type == CUDNN_DATA_FLOAT    ? CUDA_R_32F
                                                    : CUDA_R_64F};
    elements.expect_count(size());
  }

  int64_t pixels() const { return int64_t{sizes[2]} * sizes[3] * sizes[4]; }
  int64_t size() const { return pixels() * sizes[0] * sizes[1]; }

  int rank = 0;
  Sizes sizes{};
  Elements elements{};
};

struct Sliding {
  int64_t taps() const { return int64_t{kernel[0]} * kernel[1] * kernel[2]; }

  // For each tap and each pixel of `to`, the pixel of `from` under it, or -1.
  std::vector<int64_t> sources(const Images& from, const Images& to) const {
    std::vector<int64_t> result(taps() * to.pixels());
    for (int64_t item = 0; item < std::ssize(result); ++item) {
      int64_t tap = item / to.pixels();
      int64_t pixel = item % to.pixels();
      int64_t step = 1;
      for (int axis = 2; axis >= 0 && result[item] >= 0; --axis) {
        const int64_t at =
            pixel % to.sizes[axis + 2] * strides[axis] - pads[axis] + tap % kernel[axis] * dilations[axis];
        result[item] = at < 0 || at >= from.sizes[axis + 2] ? -1 : result[item] + at * step;
        step *= from.sizes[axis + 2];
        pixel /= to.sizes[axis + 2];
        tap /= kernel[axis];
      }
    }
    return result;
  }

  std::array<int, 3> kernel{1, 1, 1};
  std::array<int, 3> pads{};
  std::array<int, 3> strides{1, 1, 1};
  std::array<int, 3> dilations{1, 1, 1};
};

void expect_overwriting(const void* alpha, const void* beta, const Images& y) {
  expect(coefficient(alpha, y.elements.type) == 1 && coefficient(beta, y.elements.type) == 0,
         "alpha 1 and beta 0");
}

// A product with the matrix of patches, for each image and group.
void convolve(const Sliding& window, int groups, const Images& from, Elements weights, const Images& to,
              bool forward, bool tf32) {
  const std::vector<int64_t> sources = window.sources(from, to);
  const int inputs = from.sizes[1] / groups;
  const int outputs = to.sizes[1] / groups;
  const auto depth = static_cast<int>(inputs * window.taps());
  const auto n = static_cast<int>(to.pixels());
  const std::vector<double> w = weights.parts(int64_t{to.sizes[1]} * depth, tf32);
  std::vector<double> x = forward ? from.elements.parts(from.size(), tf32) : std::vector<double>(from.size());
  std::vector<double> y = forward ? std::vector<double>(to.size()) : to.elements.parts(to.size(), tf32);
  std::vector<double> patches(int64_t{depth} * n);
  for (int64_t part = 0; part < int64_t{from.sizes[0]} * groups; ++part) {
    const double* filters = &w[part % groups * outputs * depth];
    double* result = &y[part * outputs * n];
    if (!forward)
      cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, depth, n, outputs, 1, filters, depth, result, n, 0,
                  patches.data(), n);
    double* patch = patches.data();
    for (int64_t channel = part * inputs; channel < (part + 1) * inputs; ++channel) {
      double* plane = &x[channel * from.pixels()];
      for (const int64_t source : sources) {
        if (forward) *patch = source < 0 ? 0 : plane[source];
        if (!forward && source >= 0) plane[source] += *patch;
        ++patch;
      }
    }
    if (forward)
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, outputs, n, depth, 1, filters, depth,
                  patches.data(), n, 0, result, n);
  }
  for (int64_t i = 0; i < (forward ? to : from).size(); ++i)
    (forward ? to : from).elements.set(i, (forward ? y : x)[i]);
}

cudnnStatus_t queue_convolution(cudnnHandle_t handle, cudnnConvolutionDescriptor_t convolution,
                                cudnnTensorDescriptor_t from_descriptor, const Images& from,
                                cudnnFilterDescriptor_t filters, const void* weights, const Images& to,
                                bool forward) {
  Sizes expected{1, 1, 1, 1, 1};
  const cudnnStatus_t status = cudnnGetConvolutionNdForwardOutputDim(convolution, from_descriptor, filters,
                                                                     from.rank, expected.data());
  expect(status == CUDNN_STATUS_SUCCESS && expected == to.sizes, "the sizes that cuDNN works out");
  for (const void* data : {from.elements.data, weights, to.elements.data}) expect_on_device(data, 1, 16);
  Sliding window;
  Sizes filter_sizes{};
  int rank = 0;
  int groups = 0;
  cudnnDataType_t type{};
  cudnnTensorFormat_t format{};
  cudnnConvolutionMode_t mode{};
  cudnnGetFilterNdDescriptor(filters, 5, &type, &format, &rank, filter_sizes.data());
  std::copy(filter_sizes.begin() + 2, filter_sizes.begin() + rank, window.kernel.begin());
  cudnnGetConvolutionNdDescriptor(convolution, rank - 2, &rank, window.pads.data(), window.strides.data(),
                                  window.dilations.data(), &mode, &type);
  cudnnGetConvolutionGroupCount(convolution, &groups);
  expect(mode == CUDNN_CROSS_CORRELATION && filter_sizes[1] * groups == from.sizes[1],
         "a correlation, and filters that fit");
  cudnnMathType_t math{};
  cudnnGetConvolutionMathType(convolution, &math);
  enqueue(handle_of(handle).stream, [=] {
    convolve(window, groups, from, {weights, from.elements.type}, to, forward, math != CUDNN_FMA_MATH);
  });
  return CUDNN_STATUS_SUCCESS;
}

// The first two must be passed over.
template <class Candidate>
cudnnStatus_t rank_algorithms(int* count, Candidate* ranked) {
  using Algorithm = decltype(ranked->algo);
  expect_not_capturing();
  ranked[0] = {Algorithm(2), CUDNN_STATUS_NOT_SUPPORTED, 0, 0, CUDNN_DETERMINISTIC};
  ranked[1] = {Algorithm(0), CUDNN_STATUS_SUCCESS, 0, 0, CUDNN_NON_DETERMINISTIC};
  ranked[2] = {Algorithm(3), CUDNN_STATUS_SUCCESS, 0, kWorkBytes, CUDNN_DETERMINISTIC};
  ranked[3] = {Algorithm(4), CUDNN_STATUS_SUCCESS, 0, kWorkBytes, CUDNN_DETERMINISTIC};
  *count = 4;
  ++controls().convolution_rankings;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t try_algorithm(int algorithm, void* work, size_t work_bytes) {
  expect(algorithm >= 3 && work_bytes == kWorkBytes, "an algorithm that works and repeats");
  expect_on_device(work, kWorkBytes, 256);
  if (controls().cudnn_is_out_of_memory) return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  return algorithm - 3 < controls().refusing_algorithms ? CUDNN_STATUS_NOT_SUPPORTED_SHAPE
                                                        : CUDNN_STATUS_SUCCESS;
}

void pool(const Sliding& window, cudnnPoolingMode_t mode, const Images& x, const Images& y) {
  const std::vector<int64_t> sources = window.sources(x, y);
  for (int64_t output = 0; output < y.size(); ++output) {
    double largest = -HUGE_VAL;
    double sum = 0;
    double count = 0;
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      const int64_t source = sources[tap * y.pixels() + output % y.pixels()];
      if (source >= 0 || mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING) ++count;
      if (source < 0) continue;
      const double value = x.elements.get(output / y.pixels() * x.pixels() + source).re;
      if (value > largest || std::isnan(value)) largest = value;
      sum += value;
    }
    y.elements.set(output, mode == CUDNN_POOLING_MAX ? largest : sum / count);
  }
}

}  // namespace

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  expect_not_capturing();
  openblas_set_num_threads(1);
  *handle = reinterpret_cast<cudnnHandle_t>(new Handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  destroy_handle(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle_of(handle).stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t, cudnnTensorDescriptor_t,
                                                     cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t,
                                                     cudnnTensorDescriptor_t, int, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* ranked) {
  return rank_algorithms(count, ranked);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t, cudnnFilterDescriptor_t,
                                                          cudnnTensorDescriptor_t,
                                                          cudnnConvolutionDescriptor_t,
                                                          cudnnTensorDescriptor_t, int, int* count,
                                                          cudnnConvolutionBwdDataAlgoPerf_t* ranked) {
  return rank_algorithms(count, ranked);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, cudnnTensorDescriptor_t,
                                                      cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t,
                                                      cudnnTensorDescriptor_t, cudnnConvolutionFwdAlgo_t,
                                                      size_t* bytes) {
  *bytes = kWorkBytes;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t, cudnnFilterDescriptor_t,
                                                           cudnnTensorDescriptor_t,
                                                           cudnnConvolutionDescriptor_t,
                                                           cudnnTensorDescriptor_t,
                                                           cudnnConvolutionBwdDataAlgo_t, size_t* bytes) {
  *bytes = kWorkBytes;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x_descriptor, const void* x,
                                      cudnnFilterDescriptor_t filters, const void* weights,
                                      cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* work, size_t work_bytes,
                                      const void* beta, cudnnTensorDescriptor_t y_descriptor, void* y) {
  if (const cudnnStatus_t status = try_algorithm(algorithm, work, work_bytes)) return status;
  expect_overwriting(alpha, beta, {y_descriptor, y});
  return queue_convolution(handle, convolution, x_descriptor, {x_descriptor, x}, filters, weights,
                           {y_descriptor, y}, true);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t filters, const void* weights,
                                           cudnnTensorDescriptor_t dy_descriptor, const void* dy,
                                           cudnnConvolutionDescriptor_t convolution,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* work,
                                           size_t work_bytes, const void* beta,
                                           cudnnTensorDescriptor_t dx_descriptor, void* dx) {
  if (const cudnnStatus_t status = try_algorithm(algorithm, work, work_bytes)) return status;
  expect_overwriting(alpha, beta, {dx_descriptor, dx});
  return queue_convolution(handle, convolution, dx_descriptor, {dx_descriptor, dx}, filters, weights,
                           {dy_descriptor, dy}, false);
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling, const void* alpha,
                                  cudnnTensorDescriptor_t x_descriptor, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t y_descriptor, void* y) {
  const Images from(x_descriptor, x);
  const Images to(y_descriptor, y);
  expect_overwriting(alpha, beta, to);
  Sizes expected{1, 1, 1, 1, 1};
  const cudnnStatus_t status =
      cudnnGetPoolingNdForwardOutputDim(pooling, x_descriptor, from.rank, expected.data());
  expect(status == CUDNN_STATUS_SUCCESS && expected == to.sizes, "the sizes that cuDNN works out");
  Sliding window;
  cudnnPoolingMode_t mode{};
  cudnnNanPropagation_t nans{};
  int rank = 0;
  cudnnGetPoolingNdDescriptor(pooling, from.rank - 2, &mode, &nans, &rank, window.kernel.data(),
                              window.pads.data(), window.strides.data());
  enqueue(handle_of(handle).stream, [=] { pool(window, mode, from, to); });
  return CUDNN_STATUS_SUCCESS;
}
