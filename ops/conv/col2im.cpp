#include <algorithm>

#include "ops/conv/window.h"
#include "ops/core/loops/vectorized.h"

namespace weft {
namespace {

Dims col2im_shape(ShapeContext& c) {
  const Dims columns = c.shape_of_rank(0, 3);
  const Dims image = to_dims(c.attrs().get_ints("imageShape"));
  const Dims kernel = to_dims(c.attrs().get_ints("kernel"));
  require(!image.empty() && image.size() <= kMaxSpatialRank, "imageShape is ", image,
          " but should have 1 to 3 sizes");
  element_count(to_shape(image));
  unify(columns[2], product(windowed_dims(c.attrs(), image, kernel)), "the number of windows");
  const Dim taps = product(kernel);
  require(!differs(columns[1] / taps * taps, columns[1]), "the columns have ", columns[1],
          " rows, which is no multiple of the ", taps, " taps of the kernel ", kernel);
  return ImageDims{columns[0], columns[1] / taps, image}.joined(Layout::kChannelsFirst);
}

template <class T>
void add_columns(KernelContext& c) {
  const Window window = col2im_window(c.attrs());
  const int64_t count = window.output_pixels();
  c.parallel_for(c.output().dim(0) * c.output().dim(1), [&](int64_t plane, int) {
    const T* columns = c.input().data<T>() + plane * window.taps() * count;
    T* y = c.output().data<T>() + plane * window.input_pixels();
    std::fill_n(y, window.input_pixels(), 0);
    const WindowAxis& width = window.axes[2];
    Window down = window;  // It visits the rows of taps.
    down.axes[2] = {};
    for (int64_t tap = 0; tap < width.kernel; ++tap) {
      const int64_t first = width.windows_before(tap, 0);
      const int64_t length = width.windows_before(tap, width.input) - first;
      if (length == 0) continue;
      for (const Stretches::Range rows : Stretches(down.output_pixels(), down.taps() * length)) {
        vectorized([=, step = width.stride] {
          for (int64_t row = rows.begin; row < rows.end; ++row) {
            down.for_each_tap(down.output_at(row), [&](int64_t taps, int64_t line) {
              const T* from = columns + (taps * width.kernel + tap) * count + row * width.output + first;
              T* to = y + line * width.input + width.source(first, tap);
              if (step == 1) {
                WEFT_LANES for (int64_t i = 0; i < length; ++i) to[i] += from[i];
              }
              for (int64_t i = 0; i < length && step > 1; ++i) to[i * step] += from[i];
            });
          }
        });
      }
    }
  });
}

}  // namespace

Window col2im_window(const Attributes& attrs) {
  const Shape image(attrs.get_ints("imageShape"));
  const Shape kernel(attrs.get_ints("kernel"));
  return make_window(attrs, image, kernel, to_shape(windowed_dims(attrs, to_dims(image), to_dims(kernel))));
}

WEFT_DECLARE_OP(col2im) {
  window_attrs(op)
      .doc(
          "Adds the columns [batch, channels × taps, windows] into the windows of images [batch, channels, "
          "imageShape...], which start as zeros. The window's attributes are those of `conv`.")
      .types(kT, kFloatTypes)
      .input("columns", kT)
      .output("y", kT)
      .required_attr("imageShape", AttrType::kInts)
      .required_attr("kernel", AttrType::kInts)
      .shape(col2im_shape)
      .widens_halves()
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), add_columns, (c), WEFT_REAL_TYPES); });
}

}  // namespace weft
