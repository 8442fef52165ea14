#include <cmath>

#include "ops/conv/direct.cuh"
#include "ops/conv/layout.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/cudnn.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/map.cuh"

namespace weft::cuda {
namespace {

constexpr Layout kLayout = Layout::kChannelsFirst;

struct Plus {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

template <class T>
void add_bias(KernelContext& c) {
  Shape shape = Shape::filled(c.output().rank() - 1, 1);
  shape[0] = c.input(2).size();
  map<T, T, T>(queue_of(c), Plus(), c.output(), c.output(), c.input(2).reshaped(shape));
}

BUILD_SINGLE_TEMPLATE(template void add_bias, (KernelContext&), WEFT_FLOAT_TYPES);

// cuDNN's fastest kernels load vectors, and it does not promise to notice a view that starts inside one.
bool is_aligned(const Tensor& tensor) { return reinterpret_cast<intptr_t>(tensor.bytes()) % 16 == 0; }

Tensor aligned(KernelContext& c, const Tensor& tensor) {
  return is_aligned(tensor) ? tensor : scratch_copy(c, tensor, tensor.dtype());
}

// The "images" are what the window slides over: the input of a convolution, and the output of its transpose.
// Where their padding is uneven, cuDNN works on a copy in which the padding is written out.
template <bool kForward>
class Convolution final : public Kernel {
 public:
  explicit Convolution(KernelContext& c)
      : window_(window_of(c)), framed_shape_(images(c).shape()), framed_(!pads_evenly(window_)) {
    if (c.input().size() == 0) return;
    Window window = window_;
    for (int axis = 2; framed_ && axis < framed_shape_.size(); ++axis) {
      WindowAxis& along = window.axes[window_axis(axis)];
      along.pad_before = along.pad_after = 0;
      framed_shape_[axis] = along.input = along.source(along.output - 1) + along.extent();
    }
    cudnn_ =
        CudnnConvolution::of(c, {!kForward, c.dtype(), window, framed_shape_, c.input(1).shape(),
                                 (kForward ? c.output() : c.input()).shape(), c.attrs().get_int("groups")});
  }

  void run(KernelContext& c) override {
    if (cudnn_ && !(framed_ ? convolve_framed(c) : convolve(c, c.input(), c.output()))) cudnn_.reset();
    if (!cudnn_) {
      BUILD_SINGLE_SELECTOR(c.dtype(), convolve_without_cudnn, (c), WEFT_FLOAT_TYPES);
    }
    if (!c.has_input(2)) return;
    BUILD_SINGLE_SELECTOR(c.dtype(), add_bias, (c), WEFT_FLOAT_TYPES);
  }

 private:
  static const Tensor& images(const KernelContext& c) { return kForward ? c.input() : c.output(); }
  static Window window_of(const KernelContext& c) {
    const auto make =
        kForward ? static_cast<decltype(&make_transposed_window)>(make_window) : make_transposed_window;
    return make(c.attrs(), spatial_shape(c.input(), kLayout), spatial_shape(c.input(1), kLayout),
                spatial_shape(c.output(), kLayout));
  }
  int window_axis(int axis) const { return kMaxSpatialRank - framed_shape_.size() + axis; }

  template <class T>
  void convolve_without_cudnn(KernelContext& c) const {
    convolve_portably<!kForward, T, T>(queue_of(c), window_, c.attrs().get_int("groups"), c.input(),
                                       c.input(1), c.output());
  }

  bool convolve(KernelContext& c, const Tensor& x, const Tensor& y) const {
    const Tensor result = is_aligned(y) ? y : c.scratch_tensor(y.dtype(), y.shape());
    if (!cudnn_->run(c, aligned(c, x), aligned(c, c.input(1)), result)) return false;
    if (!is_aligned(y)) copy(queue_of(c), result, y);
    return true;
  }

  bool convolve_framed(KernelContext& c) const {
    const Tensor framed = c.scratch_tensor(c.dtype(), framed_shape_);
    Tensor in_frame = framed;
    Tensor in_images = images(c);
    for (int axis = 2; axis < framed.rank(); ++axis) {
      const int64_t before = std::min(window_.axes[window_axis(axis)].pad_before, framed.dim(axis));
      const int64_t length = std::min(in_images.dim(axis), framed.dim(axis) - before);
      in_frame = narrowed(in_frame, axis, before, length);
      in_images = narrowed(in_images, axis, 0, length);
    }
    clear(queue_of(c), kForward ? framed : c.output());
    if (kForward) {
      copy(queue_of(c), in_images, in_frame);
      return convolve(c, framed, c.output());
    }
    if (!convolve(c, c.input(), framed)) return false;
    copy(queue_of(c), in_frame, in_images);
    return true;
  }

  Window window_;
  Shape framed_shape_;
  bool framed_;
  std::shared_ptr<CudnnConvolution> cudnn_;  // Null if the input is empty, or cuDNN has refused.
};

template <class T>
struct NormalizeChannels {
  WEFT_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t channel = index / pixels % channels;
    const Widened<T> gain = widen(scale[channel]) / std::sqrt(widen(variance[channel]) + epsilon);
    y[index] = narrow<T>((widen(x[index]) - widen(mean[channel])) * gain + widen(bias[channel]));
  }

  const T* x;
  const T* scale;
  const T* bias;
  const T* mean;
  const T* variance;
  T* y;
  int64_t channels;
  int64_t pixels;
  Widened<T> epsilon;
};

template <class T>
void batch_norm(KernelContext& c) {
  const Tensor& y = c.output();
  const auto input = [&](int index) { return c.input(index).data<T>(); };
  launch(queue_of(c), y.size(),
         NormalizeChannels<T>{input(0), input(1), input(2), input(3), input(4), y.data<T>(), y.dim(1),
                              y.size() / y.dim(0) / y.dim(1),
                              static_cast<Widened<T>>(c.attrs().get_float("epsilon"))});
}

BUILD_SINGLE_TEMPLATE(template void batch_norm, (KernelContext&), WEFT_FLOAT_TYPES);

}  // namespace

WEFT_CUDA_KERNELS(conv) {
  table.add<InChannelsFirst<Convolution<true>, copy_on_gpu>>("conv").library = &kCudnn;
  table.add<InChannelsFirst<Convolution<false>, copy_on_gpu>>("convTranspose").library = &kCudnn;
  table.add("batchNorm",
            [](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), batch_norm, (c), WEFT_FLOAT_TYPES); });
}

}  // namespace weft::cuda
