// What the pooling ops share.
#pragma once

#include <optional>

#include "ops/conv/layout.h"

namespace weft {

/// Declares the window's attributes, `kernel`, `ceilMode` and `layout`.
inline OpBuilder& pool_attrs(OpBuilder& op) {
  return layout_attr(window_attrs(op).required_attr("kernel", AttrType::kInts).attr("ceilMode", false))
      .strided();
}

inline Dims pooled_dims(const ShapeContext& c) {
  const Layout layout = layout_of(c.attrs());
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

/// Reduces floats to their mean if there is a divisor, and else floats or bytes to the largest.
void pool_with_vectors(KernelContext& c, Layout layout, const Window& window,
                       const std::optional<Divisor>& divisor);

/// The CPU kernel of a pool: that function where it serves, and else `Plain`.
template <class Plain>
class PoolKernel final : public Kernel {
 public:
  explicit PoolKernel(const KernelContext& c) : plain_(c), layout_(layout_of(c.attrs())) {
    if (c.dtype() == DType::kFloat64 || c.output_count() > 1) return;
    window_ = pool_window(c, layout_);
    if (c.attrs().has("divisor")) divisor_.emplace(c.attrs());
  }

  void run(KernelContext& c) override {
    window_ ? pool_with_vectors(c, layout_, *window_, divisor_) : plain_.run(c);
  }

 private:
  InChannelsFirst<Plain> plain_;
  Layout layout_;
  std::optional<Window> window_;
  std::optional<Divisor> divisor_;
};

}  // namespace weft
