// The ops that rearrange elements.
#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "graph/import/samediff/lowering.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::samediff {
namespace {

bool is_empty_list(Expr value) { return value.type().ranked && value.shape() == Dims{0}; }
bool is_scalar(Expr value) { return value.type().ranked && value.rank() == 0; }

Expr reshape(const Call& c) {
  constexpr int64_t kRowMajor = -'c';
  constexpr int64_t kColumnMajor = -'f';
  const int64_t marker = c.integer(0, 0);
  const size_t first = marker == kRowMajor || marker == kColumnMajor ? 1 : 0;
  const Expr sizes =
      c.has_input(1) ? c.index_input(1) : c.ints(c.integers(first, c.op().ints.size() - first));
  if (marker != kColumnMajor) return c.input().reshape(sizes.fed());
  const Expr backward = sizes.reshape(Ints{-1}).reversed(0);
  return c.input().apply("transpose").reshape(backward.fed()).apply("transpose");
}

Expr transpose(const Call& c) {
  if (c.has_input(1)) return c.input().apply("transpose", {{"perm", c.input(1).fed()}});
  return c.op().ints.empty() ? c.input().apply("transpose") : c.input().transpose(c.op().ints);
}

Expr squeeze(const Call& c) {
  if (!c.op().ints.empty()) return c.input().squeeze(c.op().ints);
  const bool named = c.has_input(1) && !is_empty_list(c.input(1));
  return named ? c.input().squeeze(c.input(1).fed()) : c.input().apply("squeeze");
}

// An empty list joins tensors of any rank, and a scalar counts as a vector.
Expr concatenate(const Call& c) {
  const size_t count = c.inputs().size() - (c.flag(0) && c.has_input(0) ? 1 : 0);
  std::vector<ValueId> parts;
  for (const Expr part : std::span(c.inputs()).first(count)) {
    if (!is_empty_list(part))
      parts.push_back((is_scalar(part) ? part.unsqueeze(0) : part).cast(c.result_dtype()));
  }
  if (parts.empty()) return c.input();
  return c.add("concat", parts,
               {{"axis", c.flag(0) ? Attribute(c.input(count).fed()) : Attribute(c.integer(0))}});
}

Expr stack(const Call& c) {
  std::vector<Expr> parts;
  for (const Expr part : c.inputs()) parts.push_back(part.cast(c.result_dtype()).unsqueeze(c.integer(0, 0)));
  return concat(parts, c.integer(0, 0));
}

std::vector<Expr> unstack(const Call& c) {
  const int64_t axis = c.integer(0, 0);
  std::vector<Expr> parts = c.add_multi(
      "split", {c.input()}, {{"axis", axis}, {"sizes", Ints(c.result_count(), 1)}}, c.result_count());
  for (Expr& part : parts) part = part.squeeze(axis);
  return parts;
}

// Either of a split's two inputs may be the axis. Where their types leave it open, it is the first.
size_t data_of_split(const Call& c) {
  const auto likeness_to_axis = [](Expr value) {
    const ValueType& type = value.type();
    if (!kIntegerTypes.contains(type.dtype) || (type.ranked && differs(product(type.dims), 1))) return 0;
    if (!type.ranked || !product(type.dims).known()) return 1;
    return is_scalar(value) ? 3 : 2;
  };
  return c.has_input(1) && likeness_to_axis(c.input(0)) >= likeness_to_axis(c.input(1)) ? 1 : 0;
}

std::vector<Expr> split(const Call& c) {
  const size_t data = data_of_split(c);
  const Attribute axis = c.has_input(1) ? c.integer_or_input(1, 1 - data) : Attribute(c.integer(1, 0));
  require(c.integer(0) == c.result_count(), "it makes ", c.integer(0), " parts, but declares ",
          c.result_count());
  // Given sizes must add up, so an axis that does not divide evenly is an error.
  const Expr x = c.input(data);
  const Expr length = axis.fed() ? x.sizes().with("gather", c.index_input(1 - data)) : x.size(axis.as_int());
  const Expr sizes = (length / static_cast<double>(c.result_count())).broadcast_to(Ints{c.result_count()});
  return c.add_multi("split", {x}, {{"axis", axis}, {"sizes", sizes.fed()}}, c.result_count());
}

Expr tile(const Call& c) {
  const Expr x = c.input();
  const bool in_arguments = !c.has_input(1) || (x.type().ranked && std::ssize(c.op().ints) == x.rank());
  return x.apply("tile", {{"repeats", in_arguments ? Attribute(c.op().ints) : Attribute(c.input(1).fed())}});
}

Expr pad(const Call& c) {
  constexpr std::array<std::string_view, 3> kModes = {"constant", "reflect", "symmetric"};
  const int64_t mode = c.integer(0, 0);
  require(mode >= 0 && mode < std::ssize(kModes), "its mode is ", mode, "; expected 0 to 2");
  const Expr x = c.input();
  const Expr value = c.has_input(2) ? c.input(2).cast(x.dtype()) : c.scalar(x.dtype(), c.real(0, 0));
  const Expr pads = c.index_input(1).reshape(Ints{-1, 2}).apply("transpose").reshape(Ints{-1});
  return x.with("pad", value, {{"pads", pads.fed()}, {"mode", kModes[mode]}});
}

// One of `count` equally long vectors: an input from the second on, or else a part of I from `first` on.
Expr vector_argument(const Call& c, size_t index, size_t count, size_t first) {
  if (c.has_input(1)) return c.index_input(1 + index).reshape(Ints{-1});
  const size_t total = std::max(c.op().ints.size(), first) - first;
  require(total % count == 0, "it has ", total, " positions; expected a multiple of ", count);
  return c.ints(c.integers(first + index * (total / count), total / count));
}

Expr slice(const Call& c) {
  const Expr starts = vector_argument(c, 0, 2, 0);
  const Expr sizes = vector_argument(c, 1, 2, 0);
  const Expr ends = where(sizes.with("less", sizes.scalar(0)), c.ints({INT64_MAX}), starts + sizes);
  return c.input().apply("slice", {{"starts", starts.fed()}, {"ends", ends.fed()}});
}

// TensorFlow's rules. With the new axes inserted first, each entry is about one axis: counted from the start
// before the ellipsis, and from the end after it, so the rank need not be known.
class StridedSlice {
 public:
  explicit StridedSlice(const Call& c) : c_(c), begins_(argument(0, 0)) {
    const int64_t count = begins_.shape()[0].value();
    require(count < 64, "it has ", count, " entries; expected one for each axis");
    bool from_end = false;
    for (int64_t entry = 0; entry < count; ++entry) {
      if (is_set(kEllipsis, entry)) {
        require(!std::exchange(from_end, true), "it has more than one ellipsis");
      } else {
        add_entry(entry, from_end ? entry - count : entry);
      }
    }
  }

  Expr lower() const {
    const Expr lowest = c_.ints({INT64_MIN});
    const Expr highest = c_.ints({INT64_MAX});
    const Expr begins = pick(begins_);
    const Expr steps = where(flags(shrinks_), begins.scalar(1), pick(argument(2, 1)));
    const Expr backward = steps.with("less", steps.scalar(0));
    const Expr starts = where(flags(open_begins_), where(backward, highest, steps.scalar(0)), begins);
    const Expr stops =
        where(flags(open_ends_), where(backward, lowest, highest), pick(argument(1, INT64_MAX)));
    const Expr after_one = where(begins.with("equal", begins.scalar(-1)), highest, begins + 1.0);
    const Attributes attrs = {{"starts", starts.fed()},
                              {"ends", where(flags(shrinks_), after_one, stops).fed()},
                              {"axes", axes_},
                              {"steps", steps.fed()}};
    const Expr y = (new_axes_.empty() ? c_.input() : c_.input().unsqueeze(new_axes_)).apply("slice", attrs);
    return shrunk_axes_.empty() ? y : y.squeeze(shrunk_axes_);
  }

 private:
  enum Mask : uint8_t { kBegin, kEllipsis, kEnd, kNewAxis, kShrink, kMasks };

  bool is_set(Mask mask, int64_t entry) const {
    return (static_cast<uint64_t>(c_.integer(mask, 0)) >> static_cast<uint64_t>(entry) & 1U) != 0;
  }
  // The begins, ends or strides. If only a run can tell how many there are, whole axes fill them up.
  Expr argument(size_t index, int64_t of_whole_axis) const {
    const Expr given = vector_argument(c_, index, 3, kMasks);
    if (given.shape()[0].known() || c_.integer(kEllipsis, 0) != 0) return given;
    const int64_t count = c_.input().rank() + std::popcount(static_cast<uint64_t>(c_.integer(kNewAxis, 0)));
    return concat({given, c_.ints(Ints(count, of_whole_axis))}).slice(0, 0, count).reshape(Ints{count});
  }
  Expr pick(Expr vector) const { return vector.with("gather", c_.ints(entries_)); }
  Expr flags(const Ints& values) const { return c_.ints(values).cast(DType::kBool); }

  void add_entry(int64_t entry, int64_t axis) {
    if (is_set(kNewAxis, entry)) {
      new_axes_.push_back(axis);
      return;
    }
    const bool shrinks = is_set(kShrink, entry);
    if (shrinks) shrunk_axes_.push_back(axis);
    entries_.push_back(entry);
    axes_.push_back(axis);
    shrinks_.push_back(shrinks ? 1 : 0);
    open_begins_.push_back(is_set(kBegin, entry) && !shrinks ? 1 : 0);
    open_ends_.push_back(is_set(kEnd, entry) ? 1 : 0);
  }

  const Call& c_;
  Expr begins_;
  Ints new_axes_;
  Ints shrunk_axes_;
  // For each entry that slices.
  Ints entries_;
  Ints axes_;
  Ints shrinks_;
  Ints open_begins_;
  Ints open_ends_;
};

// One index among the arguments counts as a scalar, so its axis goes.
Expr indices_in_arguments(const Call& c) {
  const size_t count = c.op().ints.size();
  return count > 2 ? c.ints(c.integers(1, count - 1)) : c.constant(Tensor::scalar(c.integer(1)));
}

Expr gather(const Call& c) {
  const Attribute axis = c.has_input(2) ? Attribute(c.input(2).fed()) : Attribute(c.integer(0, 0));
  return c.input().with("gather", c.has_input(1) ? c.index_input(1) : indices_in_arguments(c),
                        {{"axis", axis}});
}

Expr scatter_update(const Call& c) {
  return c.add("scatterNd", {c.input(0), c.index_input(1), c.input(2).cast(c.input(0).dtype())});
}

}  // namespace

void register_shapes(LoweringTable& table) {
  table.add("identity", [](const Call& c) { return c.input(); });
  table.add("identity_n", [](const Call& c) { return c.inputs(); });
  table.add("reshape", reshape);
  table.add("transpose", transpose);
  table.add("permute", transpose);
  table.add("expand_dims", [](const Call& c) { return c.input().unsqueeze(c.integer_or_input(0, 1)); });
  table.add("squeeze", squeeze);
  table.add("concat", concatenate);
  table.add("stack", stack);
  table.add("unstack", unstack);
  table.add("split", split);
  table.add("tile", tile);
  table.add("pad", pad);
  table.add("slice", slice);
  table.add("strided_slice", [](const Call& c) { return StridedSlice(c).lower(); });
  table.alias("stridedslice", "strided_slice");
  table.add("gather", gather);
  table.add("scatter_nd_update", scatter_update);
  table.add("shape_of", [](const Call& c) { return c.input().sizes(); });
}

}  // namespace weft::samediff
