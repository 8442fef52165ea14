#include <cmath>
#include <limits>

#include "ops/conv/pool.h"

#define WEFT_POOLED_TYPES(X, ...) \
  WEFT_REAL_TYPES(X, __VA_ARGS__) X(int8_t, __VA_ARGS__) X(uint8_t, __VA_ARGS__)

namespace weft {
namespace {

int64_t column_major(const Window& window, int64_t pixel) {
  const Position at = window.input_at(pixel);
  return (at[2] * window.axes[1].input + at[1]) * window.axes[0].input + at[0];
}

template <class T>
void pool_largest(KernelContext& c, const Window& window, bool transposes) {
  using Limits = std::numeric_limits<T>;
  int64_t* indices = c.output_count() > 1 ? c.output(1).data<int64_t>() : nullptr;
  c.parallel_for(c.input().dim(0) * c.input().dim(1), [&](int64_t plane, int) {
    const T* x = c.input().data<T>() + plane * window.input_pixels();
    Position position{};
    WorkMeter meter;
    for (int64_t at = 0; at < window.output_pixels(); ++at) {
      if (++position[2] == window.axes[2].output || at == 0) position = window.output_at(at);
      T best = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
      int64_t where = -1;
      meter.add(window.taps());
      window.for_each_tap(position, [&](int64_t /*tap*/, int64_t pixel) {
        const bool wins = (where < 0) | !((x[pixel] <= best) | std::isnan(best));
        where += (pixel - where) * wins;
        best = x[where];
      });
      const int64_t output = plane * window.output_pixels() + at;
      c.output().data<T>()[output] = best;
      if (indices == nullptr) continue;
      indices[output] =
          where < 0 ? -1 : plane * window.input_pixels() + (transposes ? column_major(window, where) : where);
    }
  });
}

class PlainMaxPool {
 public:
  explicit PlainMaxPool(const KernelContext& c)
      : window_(pool_window(c, kChannelsFirst)), column_major_(c.attrs().get_string("order") == "f") {}

  void run(KernelContext& c) const {
    BUILD_SINGLE_SELECTOR(c.dtype(), pool_largest, (c, window_, column_major_), WEFT_POOLED_TYPES);
  }

 private:
  Window window_;
  bool column_major_;
};

}  // namespace

WEFT_DECLARE_OP(maxPool) {
  pool_attrs(op)
      .doc(
          "The largest element, or the first NaN, in each window over x [batch, channels, spatial...]. "
          "Padding never wins. `ceilMode` keeps a last window that overhangs the end. `indices` count "
          "through all of x, with the spatial axes in row-major or column-major `order`."
          " With the `layout` \"channelsLast\", x and y have their channels last, but `indices` count as if "
          "x did not.")
      .types(kT, kHalfTypes | WEFT_TYPE_SET(WEFT_POOLED_TYPES))
      .input("x", kT)
      .output("y", kT)
      .optional_output("indices", DType::kInt64)
      .choice_attr("order", {"c", "f"})
      .shape([](ShapeContext& c) {
        const Dims dims = pooled_dims(c);
        c.set_shape(0, dims);
        c.set_shape(1, dims);
      })
      .widens_halves()
      .cpu<PoolKernel<PlainMaxPool>>();
}

}  // namespace weft
