#include <algorithm>

#include "ops/conv/window.h"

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
    for (int64_t at = 0; at < count; ++at) {
      window.for_each_tap(window.output_at(at),
                          [&](int64_t tap, int64_t pixel) { y[pixel] += columns[tap * count + at]; });
      checkpoint(window.taps());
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
