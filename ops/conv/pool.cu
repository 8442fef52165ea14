// cuDNN pools plain windows. Those with dilation, uneven padding or indices get a kernel of their own.
#include "ops/conv/pool.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/cudnn.h"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/single_precision.cuh"

#define WEFT_POOLED_TYPES(X, ...) \
  WEFT_REAL_TYPES(X, __VA_ARGS__) X(int8_t, __VA_ARGS__) X(uint8_t, __VA_ARGS__)

namespace weft::cuda {
namespace {

constexpr Layout kLayout = Layout::kChannelsFirst;

// Calls `visit(plane_start, pixel)` for each element of x under the window of one output.
template <class Visit>
WEFT_HOST_DEVICE void for_each_pooled(const Window& window, int64_t output, const Visit& visit) {
  const int64_t plane_start = output / window.output_pixels() * window.input_pixels();
  window.for_each_tap(window.output_at(output % window.output_pixels()),
                      [&](int64_t /*tap*/, int64_t pixel) { visit(plane_start, pixel); });
}

template <class T>
struct Largest {
  WEFT_HOST_DEVICE void operator()(int64_t output) const {
    Widened<T> best = reducer::Max<Widened<T>>::identity();
    int64_t where = -1;
    for_each_pooled(window, output, [&](int64_t plane_start, int64_t pixel) {
      const Widened<T> value = widen(x[plane_start + pixel]);
      if (where >= 0 && !reducer::displaces<true>(value, best, false)) return;
      best = value;
      const Position at = column_major ? window.input_at(pixel) : Position{};
      where = plane_start +
              (column_major ? (at[2] * window.axes[1].input + at[1]) * window.axes[0].input + at[0] : pixel);
    });
    y[output] = narrow<T>(best);
    if (indices != nullptr) indices[output] = where;
  }

  Window window;
  const T* x;
  T* y;
  int64_t* indices;
  bool column_major;
};

template <class T>
struct Mean {
  WEFT_HOST_DEVICE void operator()(int64_t output) const {
    using Average = GpuReducer<reducer::Mean<Widened<T>>>;
    auto sum = Average::identity();
    for_each_pooled(window, output, [&](int64_t plane_start, int64_t pixel) {
      sum = Average::combine(sum, Average::lift(widen(x[plane_start + pixel])));
    });
    const Position at = window.output_at(output % window.output_pixels());
    int64_t count = 1;
    for (int axis = 0; axis < kMaxSpatialRank; ++axis) count *= counted(window.axes[axis], at[axis]);
    y[output] = narrow<T>(Average::finish(sum, count));
  }

  WEFT_HOST_DEVICE int64_t counted(const WindowAxis& axis, int64_t position) const {
    if (inside) return axis.end_tap(position) - axis.first_tap(position);
    return padded ? axis.taps_before(position, axis.input + axis.pad_after) : axis.kernel;
  }

  Window window;
  const T* x;
  T* y;
  bool inside;
  bool padded;
};

struct MaxPool {
  template <class T>
  static void run(KernelContext& c) {
    const Window window = pool_window(c, kLayout);
    if (c.output_count() == 1 && cudnn_can_pool(window, c.input()))
      return cudnn_pool(c, CUDNN_POOLING_MAX, window, c.input(), c.output());
    launch(queue_of(c), c.output().size(),
           Largest<T>{window, c.input().data<T>(), c.output().data<T>(),
                      c.output_count() > 1 ? c.output(1).data<int64_t>() : nullptr,
                      c.attrs().get_string("order") == "f"});
  }
};

struct AveragePool {
  template <class T>
  static void run(KernelContext& c) {
    const Window window = pool_window(c, kLayout);
    const std::string_view divisor = c.attrs().get_string("divisor");
    if (cudnn_can_pool(window, c.input())) {
      return cudnn_pool(c,
                        divisor == "inside" ? CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING
                                            : CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
                        window, c.input(), c.output());
    }
    launch(
        queue_of(c), c.output().size(),
        Mean<T>{window, c.input().data<T>(), c.output().data<T>(), divisor == "inside", divisor == "padded"});
  }
};

template <void (*kKernel)(KernelContext&)>
struct Stateless {
  explicit Stateless(const KernelContext& /*c*/) {}
  void run(KernelContext& c) const { kKernel(c); }
};

void max_pool(KernelContext& context) { WEFT_CUDA_TYPED(MaxPool, WEFT_POOLED_TYPES)(context); }
void average_pool(KernelContext& context) { WEFT_CUDA_TYPED(AveragePool, WEFT_REAL_TYPES)(context); }

}  // namespace

WEFT_CUDA_KERNELS(pool) {
  table.add<InChannelsFirst<Stateless<max_pool>, copy_on_gpu>>("maxPool").library = &kCudnn;
  table.add<InChannelsFirst<Stateless<average_pool>, copy_on_gpu>>("averagePool").library = &kCudnn;
}

}  // namespace weft::cuda
