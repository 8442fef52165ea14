// cuDNN pools plain windows. Those with dilation, uneven padding or indices get a kernel of their own.
#include "ops/conv/pool.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/cudnn.h"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/reducers.h"

#define WEFT_POOLED_TYPES(X, ...) \
  WEFT_REAL_TYPES(X, __VA_ARGS__) X(int8_t, __VA_ARGS__) X(uint8_t, __VA_ARGS__)

namespace weft::cuda {
namespace {

constexpr Layout kLayout = Layout::kChannelsFirst;

// The window of one output, along one axis.
struct Span {
  WEFT_HOST_DEVICE Span(const WindowAxis& along, int64_t position)
      : axis(along),
        start(position * along.stride - along.pad_before),
        first(taps_before(0)),
        end(taps_before(along.input)) {}

  WEFT_HOST_DEVICE int64_t taps_before(int64_t limit) const {
    return limit <= start ? 0 : std::min(axis.kernel, (limit - start + axis.dilation - 1) / axis.dilation);
  }
  WEFT_HOST_DEVICE int64_t source(int64_t tap) const { return start + tap * axis.dilation; }

  const WindowAxis& axis;
  int64_t start;
  int64_t first;  // The taps [first, end) fall in the input.
  int64_t end;
};

struct Patch {
  WEFT_HOST_DEVICE Patch(const Window& window, int64_t output)
      : depth(window.axes[0], output / window.axes[2].output / window.axes[1].output % window.axes[0].output),
        height(window.axes[1], output / window.axes[2].output % window.axes[1].output),
        width(window.axes[2], output % window.axes[2].output),
        plane_start(output / (depth.axis.output * height.axis.output * width.axis.output) *
                    (depth.axis.input * height.axis.input * width.axis.input)) {}

  // Calls `visit(index, column_major_index)` for each element of x that it covers.
  template <class Visit>
  WEFT_HOST_DEVICE void for_each(const Visit& visit) const {
    for (int64_t i = depth.first; i < depth.end; ++i) {
      for (int64_t j = height.first; j < height.end; ++j) {
        WEFT_NOT_UNROLLED
        for (int64_t k = width.first; k < width.end; ++k) {
          visit(plane_start + (depth.source(i) * height.axis.input + height.source(j)) * width.axis.input +
                    width.source(k),
                plane_start + (width.source(k) * height.axis.input + height.source(j)) * depth.axis.input +
                    depth.source(i));
        }
      }
    }
  }

  Span depth;
  Span height;
  Span width;
  int64_t plane_start;
};

template <class T>
struct Largest {
  WEFT_HOST_DEVICE void operator()(int64_t output) const {
    Widened<T> best = reducer::Max<Widened<T>>::identity();
    int64_t where = -1;
    Patch(window, output).for_each([&](int64_t index, int64_t column_major_index) {
      if (where >= 0 && !reducer::displaces<true>(widen(x[index]), best, false)) return;
      best = widen(x[index]);
      where = column_major ? column_major_index : index;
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
    const Patch patch(window, output);
    double sum = 0;
    patch.for_each([&](int64_t index, int64_t /*column_major_index*/) { sum += widen(x[index]); });
    const int64_t count = counted(patch.depth) * counted(patch.height) * counted(patch.width);
    y[output] = narrow<T>(static_cast<Widened<T>>(sum / static_cast<double>(count)));
  }

  WEFT_HOST_DEVICE int64_t counted(const Span& span) const {
    if (inside) return span.end - span.first;
    return padded ? span.taps_before(span.axis.input + span.axis.pad_after) : span.axis.kernel;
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
  table.add<InChannelsFirst<Stateless<max_pool>, copy_on_gpu>>("maxPool");
  table.add<InChannelsFirst<Stateless<average_pool>, copy_on_gpu>>("averagePool");
}

}  // namespace weft::cuda
