// cuDNN's convolution and pooling, on dense [batch, channels, spatial...] tensors of a float dtype.
#pragma once

#include <cudnn.h>

#include "ops/conv/window.h"
#include "ops/cuda/queue.h"

namespace weft::cuda {

using ImagesDescriptor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

/// Whether cuDNN, which pads both ends of an axis alike, arrives at this window's outputs.
bool pads_evenly(const Window& window);

class CudnnConvolution {
 public:
  enum class Direction : uint8_t { kForward, kTransposed };

  /// `window`, which pads evenly, slides over images of the shape `from` to give those of the shape `to`. The
  /// transpose goes the other way. No tensor is empty.
  CudnnConvolution(KernelContext& c, Direction direction, const Window& window, const Shape& from,
                   const Tensor& weights, const Shape& to, int64_t groups);

  void run(KernelContext& c, const Tensor& x, const Tensor& weights, const Tensor& y) const;

 private:
  void choose_forward(cudnnHandle_t handle);
  void choose_transposed(cudnnHandle_t handle);

  Direction direction_;
  cudnnMathType_t math_;
  ImagesDescriptor from_;
  ImagesDescriptor to_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> filters_;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_;
  cudnnConvolutionFwdAlgo_t forward_{};
  cudnnConvolutionBwdDataAlgo_t transposed_{};
  size_t work_bytes_ = 0;
};

/// Whether cudnn_pool takes this window.
bool cudnn_can_pool(const Window& window, const Tensor& x);

void cudnn_pool(KernelContext& c, cudnnPoolingMode_t mode, const Window& window, const Tensor& x,
                const Tensor& y);

}  // namespace weft::cuda
