// MaxUnpool. Its indices are positions in a flattened tensor, and with `output_shape` there are two opinions
// on which: MaxPool's indices count through that shape, whereas those of onnx.reference and the conformance
// cases count through the smallest one that pools to this size. Each index comes from its own window, so the
// indices themselves tell which is meant.
#include "base/checked.h"
#include "graph/import/onnx/lowering.h"

namespace weft::onnx {
namespace {

// How many elements the axes from `first` on hold.
Expr elements_from(Expr sizes, int64_t first) { return sizes.slice(0, first, INT64_MAX).apply("reduceProd"); }

Expr size_at(Expr sizes, int64_t axis) { return sizes.slice(0, axis, axis + 1); }

class Unpooling {
 public:
  explicit Unpooling(const Lowering& n)
      : n_(n),
        indices_(n.input(1)),
        kernel_(n.get_ints("kernel_shape")),
        strides_(n.get_ints("strides", Ints(kernel_.size(), 1))),
        pads_(n.get_ints("pads", Ints(2 * kernel_.size(), 0))) {
    require(strides_.size() == kernel_.size() && pads_.size() == 2 * kernel_.size(), "strides ", strides_,
            " and pads ", pads_, " should have one and two entries for each of kernel_shape ", kernel_);
    require(std::ssize(kernel_) + 2 <= kMaxRank, "kernel_shape ", kernel_, " has too many axes");
  }

  Expr lower() const {
    const Expr smallest = smallest_sizes();
    if (!n_.has_input(2)) return scatter(indices_, smallest);
    const Expr sizes = n_.input(2);
    const Expr counts_smallest = fit_windows(smallest).with("and", fit_windows(sizes).apply("not"));
    return scatter(where(counts_smallest, recounted(smallest, sizes), indices_), sizes);
  }

 private:
  int64_t rank() const { return std::ssize(kernel_) + 2; }

  Expr smallest_sizes() const {
    Ints scale{1, 1};
    Ints growth{0, 0};
    for (size_t i = 0; i < kernel_.size(); ++i) {
      const int64_t padding = checked_add(pads_[i], pads_[kernel_.size() + i]);
      scale.push_back(strides_[i]);
      growth.push_back(checked_sub(checked_sub(kernel_[i], strides_[i]), padding));
    }
    return n_.input().sizes() * n_.ints(scale) + n_.ints(growth);
  }

  // Where each index lies along one axis of a tensor of these sizes.
  Expr coordinates(Expr sizes, int64_t axis) const {
    return (indices_ / elements_from(sizes, axis + 1)).with("mod", size_at(sizes, axis));
  }

  // Whether every index, in a tensor of these sizes, lies in the window that made its element.
  Expr fit_windows(Expr sizes) const {
    Expr fits = n_.scalar(DType::kBool, 1);
    for (int64_t axis = 2; axis < rank(); ++axis) {
      Ints along(rank(), 1);
      along[axis] = -1;
      const Expr windows = n_.add("range", {}, {{"stop", indices_.size(axis).fed()}}).reshape(along);
      const Expr starts = windows * n_.ints({strides_[axis - 2]}) - n_.ints({pads_[axis - 2]});
      const Expr offsets = coordinates(sizes, axis) - starts;
      fits = fits.with("and", offsets.with("greaterEqual", offsets.scalar(0)))
                 .with("and", offsets.with("less", n_.ints({kernel_[axis - 2]})));
    }
    return fits.apply("reduceMin");
  }

  // The same points, counted through other sizes.
  Expr recounted(Expr from, Expr to) const {
    Expr indices = indices_ / elements_from(from, 2);
    for (int64_t axis = 2; axis < rank(); ++axis)
      indices = indices * size_at(to, axis) + coordinates(from, axis);
    return indices;
  }

  Expr scatter(Expr indices, Expr sizes) const {
    const Ints flat{-1};
    const Expr zeros = n_.input().scalar(0).broadcast_to(sizes.fed()).reshape(flat);
    return n_.add("scatterElements", {zeros, indices.reshape(flat), n_.input().reshape(flat)})
        .reshape(sizes.fed());
  }

  const Lowering& n_;
  Expr indices_;
  Ints kernel_;
  Ints strides_;
  Ints pads_;
};

}  // namespace

void register_unpool(LoweringTable& table) {
  table.add("MaxUnpool", [](Lowering& n) { return Unpooling(n).lower(); });
}

}  // namespace weft::onnx
