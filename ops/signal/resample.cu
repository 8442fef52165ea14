#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/signal/interp.h"
#include "ops/signal/resample.h"

namespace weft::cuda {
namespace {

template <class T>
void resample(KernelContext& c, const RateChange& rates, const Tensor& filter) {
  const AxisSplit split(c.input().shape(), c.axis());
  const int64_t results = c.output().dim(c.axis());
  const int64_t taps = filter.size();
  const T* h = filter.data<T>();
  const T* x = c.input().data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    const T* line = x + split.start(split.line_of(item, results), split.length);
    const int64_t position = split.position_of(item, results) * rates.down + (taps - 1) / 2;
    T sum = 0;
    for (int64_t j = std::min(position / rates.up, split.length - 1);
         j >= 0 && position - j * rates.up < taps; --j)
      sum += line[j * split.inner] * h[position - j * rates.up];
    y[item] = sum * static_cast<T>(rates.up);
  });
}

class Resampler final : public Kernel {
 public:
  explicit Resampler(const KernelContext& c) : rates_(c.attrs()) {}

  void run(KernelContext& given) override {
    if (rates_.up == rates_.down) return copy(queue_of(given), given.input(), given.output());
    with_halves_widened(given, [&](KernelContext& c) {
      if (!c.has_input(1) && !default_filter_.defined())
        default_filter_ = upload(queue_of(c), rates_.default_filter(c.dtype()));
      BUILD_SINGLE_SELECTOR(c.dtype(), resample, (c, rates_, c.has_input(1) ? c.input(1) : default_filter_),
                            WEFT_REAL_TYPES);
    });
  }

 private:
  RateChange rates_;
  Tensor default_filter_;
};

std::string points_descend(const Fault& fault) {
  return str("'points' must ascend, but entry ", fault.entry, " is less than the one before");
}

template <class T>
void interp(KernelContext& c) {
  const Faults faults(c, points_descend);
  const int64_t count = c.input(1).size();
  const int64_t size = c.output().size();
  const T* x = c.input().data<T>();
  const T* points = c.input(1).data<T>();
  const T* values = c.input(2).data<T>();
  T* y = c.output().data<T>();
  launch(queue_of(c), std::max(size, count), [=] WEFT_DEVICE(int64_t i) {
    if (i > 0 && i < count && !(points[i - 1] <= points[i])) faults.report(i);
    if (i < size) y[i] = interpolate(x[i], points, values, count);
  });
}

}  // namespace

WEFT_CUDA_KERNELS(resample) {
  table.add<Resampler>("resamplePoly");
  table.add("interp", WEFT_CUDA_REAL(interp));
}

}  // namespace weft::cuda
