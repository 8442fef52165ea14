#include "ops/conv/deformation.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"

namespace weft::cuda {
namespace {

template <class T>
void add_columns(KernelContext& c) {
  const Window window = col2im_window(c.attrs());
  const T* columns = c.input().data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t first_row = item / window.input_pixels() * window.taps();
    T sum = 0;
    window.for_each_reader(window.input_at(item % window.input_pixels()), [&](int64_t tap, int64_t at) {
      sum += columns[(first_row + tap) * window.output_pixels() + at];
    });
    y[item] = sum;
  });
}

template <class T>
void sample_patches(KernelContext& c) {
  const Window window = make_window(c, kChannelsFirst, Shape(c.attrs().get_ints("kernel")));
  const int rank = c.input().rank() - 2;
  const int64_t group_channels = c.input().dim(1) / c.attrs().get_int("groups");
  const T* x = c.input().data<T>();
  const T* offsets = c.input(1).data<T>();
  const T* mask = c.optional_data<T>(2);
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const int64_t pixels = window.output_pixels();
    const int64_t at = item % pixels;
    const int64_t tap = item / pixels % window.taps();
    const int64_t plane = item / pixels / window.taps();
    const int64_t group_tap = plane / group_channels * window.taps() + tap;
    const MovedTap<T> moved(window, window.output_at(at), window.tap_at(tap), rank,
                            offsets + group_tap * rank * pixels + at);
    y[item] =
        (mask != nullptr ? mask[group_tap * pixels + at] : 1) * moved.of(x + plane * window.input_pixels());
  });
}

}  // namespace

WEFT_CUDA_KERNELS(patches) {
  table.add("col2im", WEFT_CUDA_REAL(add_columns));
  table.add("deformPatches", WEFT_CUDA_REAL(sample_patches));
}

}  // namespace weft::cuda
