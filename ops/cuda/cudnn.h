// cuDNN's convolution and pooling, on dense [batch, channels, spatial...] tensors of a float dtype.
#pragma once

#include <cudnn.h>

#include <vector>

#include "ops/conv/window.h"
#include "ops/cuda/library.h"

namespace weft::cuda {

/// Whether cuDNN, which pads both ends of an axis alike, arrives at this window's outputs.
bool pads_evenly(const Window& window);

class CudnnConvolution {
 public:
  /// `window`, which pads evenly, slides over images of the shape `from` to give those of the shape `to`. The
  /// transpose goes the other way. No tensor is empty.
  struct Problem {
    bool transposed;
    DType dtype;
    Window window;
    Shape from;
    Shape filters;
    Shape to;
    int64_t groups;

    bool operator==(const Problem&) const = default;
  };

  /// The stream's one for this problem.
  static std::shared_ptr<CudnnConvolution> of(KernelContext& c, const Problem& problem);
  CudnnConvolution(KernelContext& c, const Problem& problem);

  /// Returns false, and has queued nothing, if none of cuDNN's repeatable algorithms takes the problem.
  bool run(KernelContext& c, const Tensor& x, const Tensor& weights, const Tensor& y);

 private:
  struct Algorithm {
    int number;
    cudnnMathType_t math;
  };

  template <class Candidate>
  void keep_usable(std::span<const Candidate> ranked, cudnnMathType_t math);
  cudnnStatus_t try_forward(KernelContext& c, const Tensor& x, const Tensor& weights, const Tensor& y) const;
  cudnnStatus_t try_transposed(KernelContext& c, const Tensor& x, const Tensor& weights,
                               const Tensor& y) const;

  bool transposed_;
  Descriptor<cudnnTensorDescriptor_t> from_;
  Descriptor<cudnnTensorDescriptor_t> to_;
  Descriptor<cudnnFilterDescriptor_t> filters_;
  Descriptor<cudnnConvolutionDescriptor_t> convolution_;
  std::vector<Algorithm> algorithms_;  // Those that have not refused, the best last.
};

/// Whether cudnn_pool takes this window.
bool cudnn_can_pool(const Window& window, const Tensor& x);

void cudnn_pool(KernelContext& c, cudnnPoolingMode_t mode, const Window& window, const Tensor& x,
                const Tensor& y);

}  // namespace weft::cuda
