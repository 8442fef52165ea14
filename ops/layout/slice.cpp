#include <algorithm>

#include "ops/core/op.h"

namespace weft {
namespace {

struct Range {
  int64_t first;
  int64_t count;
};

Range clamp_range(int64_t start, int64_t end, int64_t step, int64_t size) {
  if (size == 0) return {0, 0};
  if (start < 0) start += size;
  if (end < 0) end += size;
  start = std::clamp<int64_t>(start, 0, step > 0 ? size : size - 1);
  end = step > 0 ? std::clamp<int64_t>(end, 0, size) : std::clamp<int64_t>(end, -1, size - 1);
  const int64_t distance = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
  return {start, ceil_div(distance, step > 0 ? step : -std::max(step, -size))};
}

int64_t axis_at(const Attributes& attrs, size_t i) {
  return attrs.has("axes") ? attrs.get_ints("axes")[i] : static_cast<int64_t>(i);
}

int64_t step_at(const Attributes& attrs, size_t i) {
  return attrs.has("steps") ? attrs.get_ints("steps")[i] : 1;
}

Dims sliced_sizes(const ShapeContext& c) {
  Dims dims = c.shape();
  const std::vector<Dim> starts = c.symbolic_ints("starts");
  const std::vector<Dim> ends = c.symbolic_ints("ends");
  for (const std::string_view name : {"ends", "axes", "steps"}) {
    const size_t count = c.attrs().has(name) ? c.symbolic_ints(name).size() : starts.size();
    require(count == starts.size(), "'", name, "' has ", count, " entries, but 'starts' has ", starts.size());
  }
  if (c.attrs().has("axes")) axis_flags(c.attrs().get_ints("axes"), dims.size());  // Refuses a repeated axis.
  for (size_t i = 0; i < starts.size(); ++i) {
    Dim& size = dims[normalize_axis(axis_at(c.attrs(), i), dims.size())];
    const int64_t step = step_at(c.attrs(), i);
    require(step != 0, "a step is 0; expected a positive or negative step");
    if (size.known() && starts[i].known() && ends[i].known()) {
      size = clamp_range(starts[i].value(), ends[i].value(), step, size.value()).count;
    } else if (const bool whole = starts[i] == 0 && step == 1 && (ends[i] == size || ends[i] == INT64_MAX);
               !whole) {
      size = Dim::unknown();
    }
  }
  return dims;
}

// The rank is known even where the axes, the steps or their number are not.
Dims sliced(ShapeContext& c) {
  try {
    return sliced_sizes(c);
  } catch (const NotYetKnown&) {
    return Dims::filled(c.rank(), Dim::unknown());
  }
}

std::optional<View> slice_view(const ViewRequest& request) {
  View view{request.input_strides};
  const auto starts = request.attrs.get_ints("starts");
  const auto ends = request.attrs.get_ints("ends");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis = normalize_axis(axis_at(request.attrs, i), view.strides.size());
    const int64_t step = step_at(request.attrs, i);
    const Range range = clamp_range(starts[i], ends[i], step, request.input_shape[axis]);
    view.offset += range.first * view.strides[axis];
    if (range.count > 1) view.strides[axis] *= step;
  }
  return view;
}

}  // namespace

WEFT_DECLARE_OP(slice) {
  op.doc(
        "Takes `starts[i]:ends[i]:steps[i]` along `axes[i]`; by default along the first axes, with step 1. "
        "Negative positions count from the end, and all are clamped to the axis.")
      .types(kT, kMovableTypes | kStringType)
      .input("x", kT)
      .output("y", kT)
      .required_attr("starts", AttrType::kInts)
      .required_attr("ends", AttrType::kInts)
      .optional_attr("axes", AttrType::kInts)
      .optional_attr("steps", AttrType::kInts)
      .shape(sliced)
      .along({.attribute = "axes", .counted_by = "starts"})
      .view(slice_view);
}

}  // namespace weft
