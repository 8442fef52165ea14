#include "ops/core/copy.h"
#include "ops/core/tensor/axis_split.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/vision/resize_axis.h"

namespace weft::cuda {
namespace {

struct AxisPass {
  int axis;
  int64_t size;
  Tensor positions;  // [size, taps], as are the weights.
  Tensor weights;
};

template <class T>
void take_along(KernelContext& c, const AxisPass& pass, const Tensor& from, const Tensor& to) {
  const AxisSplit split(from.shape(), pass.axis);
  const int64_t size = pass.size;
  const auto* positions = pass.positions.data<int64_t>();
  const T* x = from.data<T>();
  T* y = to.data<T>();
  launch(queue_of(c), to.size(), [=] WEFT_DEVICE(int64_t item) {
    y[item] = x[split.start(split.line_of(item, size), split.length) +
                positions[split.position_of(item, size)] * split.inner];
  });
}

template <class T>
void interpolate(KernelContext& c, const AxisPass& pass, const Tensor& from, const Tensor& to) {
  const AxisSplit split(from.shape(), pass.axis);
  const int64_t size = pass.size;
  const int64_t taps = pass.positions.dim(1);
  const auto* positions = pass.positions.data<int64_t>();
  const T* weights = pass.weights.data<T>();
  const T* x = from.data<T>();
  T* y = to.data<T>();
  launch(queue_of(c), to.size(), [=] WEFT_DEVICE(int64_t item) {
    const T* line = x + split.start(split.line_of(item, size), split.length);
    const int64_t first = split.position_of(item, size) * taps;
    T sum = 0;
    for (int64_t tap = first; tap < first + taps; ++tap)
      sum += weights[tap] * line[positions[tap] * split.inner];
    y[item] = sum;
  });
}

class Resize final : public Kernel {
 public:
  explicit Resize(KernelContext& c) {
    const DType real = c.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
    for (const ResizedAxis& axis : axes_in_turn(c.attrs(), c.input().shape())) {
      Taps taps = make_taps(c.attrs(), axis);
      if (changes_nothing(axis, taps)) continue;
      const Shape shape{axis.to, taps.count};
      passes_.push_back(
          {axis.axis, axis.to, upload(queue_of(c), {DType::kInt64, shape, taps.positions.data()}),
           taps.count > 1 ? upload(queue_of(c), from_floats(real, shape, taps.weights)) : Tensor()});
      for (const int64_t position : taps.outside) add_margin(axis.axis, position);
    }
    if (!margins_.empty())
      filler_ = upload(queue_of(c), from_floats(c.dtype(), {}, {c.attrs().get_float("extrapolation")}));
  }

  void run(KernelContext& c) override {
    if (c.attrs().get_string("mode") == "nearest") {
      resize(c);
    } else {
      with_halves_widened(c, [&](KernelContext& widened) { resize(widened); });
    }
    for (const Margin& margin : margins_)
      copy(queue_of(c), filler_, narrowed(c.output(), margin.axis, margin.first, margin.length));
  }

 private:
  // Outputs that a crop takes from beyond the input.
  struct Margin {
    int axis;
    int64_t first;
    int64_t length;
  };

  void add_margin(int axis, int64_t position) {
    if (margins_.empty() || margins_.back().axis != axis ||
        margins_.back().first + margins_.back().length != position)
      margins_.push_back({axis, position, 0});
    ++margins_.back().length;
  }

  void resize(KernelContext& c) const {
    Tensor x = c.input();
    if (passes_.empty()) copy(queue_of(c), x, c.output());
    for (const AxisPass& pass : passes_) {
      Shape shape = x.shape();
      shape[pass.axis] = pass.size;
      const Tensor y = &pass == &passes_.back() ? c.output() : c.scratch_tensor(x.dtype(), shape);
      if (pass.weights.defined()) {
        BUILD_SINGLE_SELECTOR(x.dtype(), interpolate, (c, pass, x, y), WEFT_REAL_TYPES);
      } else {
        BUILD_SINGLE_SELECTOR(storage_dtype(x.dtype()), take_along, (c, pass, x, y), WEFT_STORAGE_TYPES);
      }
      x = y;
    }
  }

  std::vector<AxisPass> passes_;
  std::vector<Margin> margins_;
  Tensor filler_;
};

}  // namespace

WEFT_CUDA_KERNELS(resize) { table.add<Resize>("resize", kMovableTypes); }

}  // namespace weft::cuda
