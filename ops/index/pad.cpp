#include <algorithm>
#include <cstring>

#include "ops/core/loops/block_copy.h"
#include "ops/core/op.h"
#include "ops/index/blocks.h"
#include "ops/index/pad_mode.h"

namespace weft {
namespace {

int padded_axis(const Attributes& attrs, size_t i, int rank) {
  return attrs.has("axes") ? normalize_axis(attrs.get_ints("axes")[i], rank) : static_cast<int>(i);
}

// How many of an axis' elements are left once negative pads have cropped it. May be negative.
int64_t kept_size(int64_t size, int64_t before, int64_t after) {
  return checked_add(size + std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
}

Dims padded_sizes(const ShapeContext& c) {
  Dims dims = c.shape();
  if (c.has_input(1) && c.input(1).ranked) unify(product(c.shape(1)), 1, "the number of elements in 'value'");
  if (c.attrs().has("axes")) axis_flags(c.attrs().get_ints("axes"), dims.size());  // Refuses a repeated axis.
  const size_t count = c.attrs().has("axes") ? c.attrs().get_ints("axes").size() : dims.size();
  const std::vector<Dim> pads = c.symbolic_ints("pads");
  require(pads.size() == 2 * count, "'pads' has ", pads.size(), " entries; expected ", 2 * count,
          ", two for each padded axis");
  const std::string_view mode = c.attrs().get_string("mode");
  for (size_t i = 0; i < count; ++i) {
    const int axis = padded_axis(c.attrs(), i, dims.size());
    const Dim size = dims[axis];
    dims[axis] = size + (pads[i] + pads[count + i]);
    if (mode == "constant" || !size.known() || !dims[axis].known() || dims[axis] == 0) continue;
    require(!pads[i].known() || kept_size(size.value(), pads[i].value(), pads[count + i].value()) > 0,
            "axis ", axis, " has no elements to extend in the mode '", mode, "'");
  }
  return dims;
}

// The rank is known even where the axes or the number of pads are not.
Dims padded(ShapeContext& c) {
  try {
    return padded_sizes(c);
  } catch (const NotYetKnown&) {
    return Dims::filled(c.rank(), Dim::unknown());
  }
}

// Copies the middle of each axis first, so that its margins are copies of finished slabs of the output.
class Padder {
 public:
  explicit Padder(const KernelContext& c)
      : mode_(parse_pad_mode(c.attrs().get_string("mode"))), element_bytes_(element_size(c.dtype())) {
    const Strides from = dense_strides(c.input().shape());
    const Strides to = dense_strides(c.output().shape());
    for (int axis = 0; axis < from.size(); ++axis) {
      const int64_t size = c.output().dim(axis);
      axes_.push_back({.kept = size,
                       .size = size,
                       .from_bytes = from[axis] * element_bytes_,
                       .to_bytes = to[axis] * element_bytes_});
    }
    const auto pads = c.attrs().get_ints("pads");
    for (size_t i = 0, count = pads.size() / 2; i < count; ++i) {
      if (pads[i] != 0 || pads[count + i] != 0)
        set_pads(padded_axis(c.attrs(), i, from.size()), c.input(), pads[i], pads[count + i]);
    }
    const auto* value = c.optional_data<std::byte>(1);
    const auto is_set = [](std::byte bits) { return bits != std::byte{0}; };
    if (value != nullptr && std::any_of(value, value + element_bytes_, is_set)) value_ = value;
  }

  void run(KernelContext& c) const {
    const Tensor& x = c.input();
    const Tensor& y = c.output();
    if (first_padded_ > last_padded_) {
      copy_bytes(x.bytes(), y.bytes(), y.byte_size());
      return;
    }
    const int64_t slabs = AxisSplit(y.shape(), first_padded_).outer;
    const int64_t from_bytes = x.byte_size() / slabs;
    const int64_t to_bytes = y.byte_size() / slabs;
    c.parallel_ranges(slabs, kBytesPerTask / to_bytes, [&](int64_t begin, int64_t end, int) {
      pad_slabs(first_padded_, x.bytes() + begin * from_bytes, from_bytes, y.bytes() + begin * to_bytes,
                end - begin);
    });
  }

 private:
  struct Axis {
    int64_t cropped = 0;  // Input positions skipped at the start.
    int64_t before = 0;   // Output positions that precede the kept ones.
    int64_t kept = 0;
    int64_t size = 0;
    int64_t from_bytes = 0;
    int64_t to_bytes = 0;
  };

  void set_pads(int index, const Tensor& x, int64_t before, int64_t after) {
    Axis& axis = axes_[index];
    axis.kept = std::max<int64_t>(kept_size(x.dim(index), before, after), 0);
    axis.cropped = axis.kept > 0 && before < 0 ? -before : 0;
    axis.before = std::clamp<int64_t>(before, 0, axis.size);
    first_padded_ = std::min(first_padded_, index);
    last_padded_ = std::max(last_padded_, index);
  }

  /// Many short rows are written a column at a time.
  void pad_slabs(int index, const std::byte* from, int64_t from_bytes, std::byte* to, int64_t count) const {
    const Axis& axis = axes_[index];
    if (index + 1 < axes_.size() || axis.size > 16 || count < 16) {
      for (int64_t i = 0; i < count; ++i)
        pad(index, from + i * from_bytes, to + i * axis.size * axis.to_bytes);
      return;
    }
    alignas(16) std::array<std::byte, sizeof(Complex128)> constant{};
    if (value_ != nullptr) std::memcpy(constant.data(), value_, element_bytes_);
    for (int64_t column = 0; column < axis.size; ++column) {
      const int64_t position = column - axis.before;
      const bool inside = position >= 0 && position < axis.kept;
      Block source{constant.data(), 0, 0};
      if (inside || mode_ != PadMode::kConstant) {
        const int64_t taken =
            axis.cropped + (inside ? position : source_position(mode_, position, axis.kept));
        source = {const_cast<std::byte*>(from) + taken * element_bytes_, from_bytes / element_bytes_, 0};
      }
      copy_block(source, {to + column * element_bytes_, axis.size, 1}, count, 1, element_bytes_);
    }
  }

  void pad(int index, const std::byte* from, std::byte* to) const {
    const Axis& axis = axes_[index];
    std::byte* middle = to + axis.before * axis.to_bytes;
    if (index < last_padded_) {
      for (const auto [begin, end] : Stretches(axis.kept, std::max<int64_t>(axis.to_bytes / 4, 64)))
        pad_slabs(index + 1, from + (axis.cropped + begin) * axis.from_bytes, axis.from_bytes,
                  middle + begin * axis.to_bytes, end - begin);
    } else if (axis.kept > 0) {
      copy_bytes(from + axis.cropped * axis.from_bytes, middle, axis.kept * axis.to_bytes);
    }
    write_margin(axis, middle, -axis.before, 0);
    write_margin(axis, middle, axis.kept, axis.size - axis.before);
  }

  void write_margin(const Axis& axis, std::byte* middle, int64_t begin, int64_t end) const {
    const int64_t bytes = axis.to_bytes;
    if (mode_ == PadMode::kConstant) {
      fill_elements(middle + begin * bytes, (end - begin) * bytes / element_bytes_, value_, element_bytes_);
      return;
    }
    WorkMeter meter;
    for (int64_t i = begin; i < end; ++i) {
      std::memcpy(middle + i * bytes, middle + source_position(mode_, i, axis.kept) * bytes, bytes);
      meter.add(bytes);
    }
  }

  PadMode mode_;
  int64_t element_bytes_;
  const std::byte* value_ = nullptr;  // Null for zero.
  PerAxis<Axis> axes_;
  int first_padded_ = kMaxRank;
  int last_padded_ = -1;
};

}  // namespace

WEFT_DECLARE_OP(pad) {
  op.doc(
        "Extends `axes` (by default all) as numpy.pad does. `pads` holds every amount before, then every "
        "amount after; a negative one crops, before anything is added. The constant `value` defaults to 0.")
      .types(kT, kMovableTypes)
      .input("x", kT)
      .optional_input("value", kT)
      .output("y", kT)
      .required_attr("pads", AttrType::kInts)
      .optional_attr("axes", AttrType::kInts)
      .choice_attr("mode", {"constant", "reflect", "symmetric", "edge", "wrap"})
      .shape(padded)
      .along({"axes"})
      .cpu([](KernelContext& c) { Padder(c).run(c); });
}

}  // namespace weft
