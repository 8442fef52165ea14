// What the pooling ops share.
#pragma once

#include "ops/conv/window.h"

namespace weft {

/// Declares the window's attributes, `kernel` and `ceilMode`.
inline OpBuilder& pool_attrs(OpBuilder& op) {
  return window_attrs(op).required_attr("kernel", AttrType::kInts).attr("ceilMode", false);
}

inline Dims pooled_dims(const ShapeContext& c, Layout layout) {
  ImageDims images = ImageDims::of(c, 0, layout);
  images.spatial = windowed_dims(c.attrs(), images.spatial, to_dims(c.attrs().get_ints("kernel")));
  return images.joined(layout);
}

inline Window pool_window(const KernelContext& c, Layout layout) {
  return make_window(c, layout, Shape(c.attrs().get_ints("kernel")));
}

/// Which taps of a window an average divides by. The attribute `divisor` names one.
class Divisor {
 public:
  static OpBuilder& declare(OpBuilder& op) {
    return op.choice_attr("divisor", {"inside", "padded", "kernel"});
  }

  explicit Divisor(const Attributes& attrs)
      : inside_(attrs.get_string("divisor") == "inside"), padded_(attrs.get_string("divisor") == "padded") {}

  int64_t along(const WindowAxis& axis, int64_t position) const {
    if (inside_) return axis.end_tap(position) - axis.first_tap(position);
    return padded_ ? axis.taps_before(position, axis.input + axis.pad_after) : axis.kernel;
  }
  int64_t at(const Window& window, const Position& output) const {
    return along(window.axes[0], output[0]) * along(window.axes[1], output[1]) *
           along(window.axes[2], output[2]);
  }

 private:
  bool inside_;
  bool padded_;
};

}  // namespace weft
