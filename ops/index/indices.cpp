#include "ops/index/indices.h"

#include <algorithm>
#include <utility>
#include "ops/core/loops/vectorized.h"

namespace weft {
namespace {

[[noreturn]] void fail_for_index(const KernelContext& c, int64_t entry, int64_t index, int axis) {
  const int64_t size = c.input().dim(axis);
  fail(describe_entry(c, 1, entry), " is ", index, ", out of range for axis ", axis, " of ", c.input(),
       size == 0 ? ", which is empty" : str("; expected ", -size, " to ", size - 1));
}

}  // namespace

std::string describe_entry(const KernelContext& c, int input, int64_t entry) {
  Shape index = c.input(input).shape();
  for (int axis = index.size() - 1; axis >= 0; --axis) {
    const int64_t size = index[axis];
    index[axis] = entry % size;
    entry /= size;
  }
  const std::string& name = c.op().input_port(input).name;
  return index.empty() ? quote(name) : str(name, index);
}

std::span<int64_t> widened_indices(KernelContext& c, int input) {
  const Tensor& indices = c.input(input);
  auto* wide = c.scratch<int64_t>(indices.size());
  for (const auto [begin, end] : Stretches(indices.size())) {
    if (indices.dtype() == DType::kInt32) {
      std::copy_n(indices.data<int32_t>() + begin, end - begin, wide + begin);
    } else {
      std::copy_n(indices.data<int64_t>() + begin, end - begin, wide + begin);
    }
  }
  return {wide, static_cast<size_t>(indices.size())};
}

std::span<int64_t> checked_positions(KernelContext& c, int first_axis, int axis_count) {
  const std::span<int64_t> positions = widened_indices(c, 1);
  const Shape sizes = c.input().shape();
  int axis = first_axis;
  for_each_index(std::ssize(positions), [&](int64_t entry) {
    int64_t& index = positions[entry];
    const int64_t size = sizes[axis];
    if (index < -size || index >= size) fail_for_index(c, entry, index, axis);
    if (index < 0) index += size;
    if (++axis == first_axis + axis_count) axis = first_axis;
  });
  return positions;
}

void for_each_element_position(KernelContext& c, int axis,
                               FunctionRef<void(int64_t, std::span<const int64_t>)> visit) {
  const Tensor& indices = c.input(1);
  if (indices.size() == 0) return;
  const int64_t size = c.input().dim(axis);
  Strides strides = dense_strides(c.input().shape());
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const int64_t* given =
      indices.dtype() == DType::kInt64 ? indices.data<int64_t>() : widened_indices(c, 1).data();
  const int last = indices.rank() - 1;
  const int64_t length = indices.dim(last);
  const int64_t step = strides[last];
  std::array<int64_t, 1024> positions;
  Shape at = Shape::filled(indices.rank(), 0);
  int64_t start = 0;  // Of the row, in the input.
  for (int64_t first = 0; first < indices.size(); first += std::ssize(positions)) {
    const int64_t count = std::min(std::ssize(positions), indices.size() - first);
    uint64_t signs = 0;  // Of the distances to both ends of the axis.
    for (int64_t done = 0; done < count;) {
      const int64_t end = std::min(count, done + length - at[last]);
      const auto locate = [=, from = given + first, to = positions.data(),
                           origin = start + (at[last] - done) * step] {
        uint64_t outside = 0;
        WEFT_LANES_GATHERING(| : outside) for (int64_t i = done; i < end; ++i) {
          const int64_t position = from[i] + (from[i] < 0 ? size : 0);
          outside |= static_cast<uint64_t>(position) | (static_cast<uint64_t>(size - 1) - position);
          to[i] = static_cast<int64_t>(origin + i * step + static_cast<uint64_t>(position) * axis_stride);
        }
        return outside;
      };
      signs |= end - done >= 16 ? vectorized(locate) : locate();
      at[last] += end - done;
      done = end;
      for (int full = last; full > 0 && at[full] == indices.shape()[full]; --full) {
        start += strides[full - 1] - (full < last ? at[full] * strides[full] : 0);
        at[full] = 0;
        ++at[full - 1];
      }
    }
    if (signs >> 63U != 0) checked_positions(c, axis);  // It fails, and names the entry.
    visit(first, std::span(positions).first(count));
    checkpoint(count);
  }
}

void check_element_indices(const ShapeContext& c) {
  const Dims& data = c.shape(0);
  const Dims indices = c.shape_of_rank(1, data.size());
  const int indexed = c.axis();
  for (int axis = 0; axis < data.size(); ++axis) {
    if (axis == indexed || !data[axis].known() || !indices[axis].known()) continue;
    require(indices[axis].value() <= data[axis].value(), "the indices, of shape ", indices,
            ", are longer on axis ", axis, " than the data, of shape ", data);
  }
}

std::span<const int64_t> slice_positions(KernelContext& c, int batch_axes) {
  const Shape& data = c.input(0).shape();
  const Shape& indices = c.input(1).shape();
  const auto depth = static_cast<int>(indices.back());
  const std::span<int64_t> positions = checked_positions(c, batch_axes, depth);
  const int64_t count = std::ssize(positions) / depth;
  const int64_t per_batch = element_count(indices.slice(batch_axes, indices.size() - 1));
  for_each_index(count, [&](int64_t tuple) {
    int64_t slice = tuple / per_batch;
    for (int i = 0; i < depth; ++i) slice = slice * data[batch_axes + i] + positions[tuple * depth + i];
    positions[tuple] = slice;
  });
  return positions.first(count);
}

Dims shape_of_slices(const ShapeContext& c, int64_t batch_axes) {
  const Dims& data = c.shape(0);
  const Dims& indices = c.shape(1);
  require(!data.empty() && !indices.empty(), "the data and the indices each need at least one axis");
  const int most_batch_axes = std::min(data.size(), indices.size()) - 1;
  require(batch_axes >= 0 && batch_axes <= most_batch_axes, "'batchDims' is ", batch_axes, "; expected 0 to ",
          most_batch_axes);
  const auto batch = static_cast<int>(batch_axes);
  const int64_t depth = indices.back().value();
  require(depth >= 1 && depth <= data.size() - batch, "each index has ", depth, " parts; expected 1 to ",
          data.size() - batch, " for data of shape ", data);
  Dims dims = unify(indices.slice(0, batch), data.slice(0, batch), "the batch shape of the indices");
  dims.append(indices.slice(batch, indices.size() - 1));
  dims.append(data.slice(batch + static_cast<int>(depth), data.size()));
  return dims;
}

Dim symbolic_int(const ShapeContext& c, std::string_view name) {
  try {
    const std::vector<Dim> values = c.symbolic_ints(name);
    return values.size() == 1 ? values[0] : Dim::unknown();
  } catch (const NotYetKnown&) {
    return Dim::unknown();
  }
}

}  // namespace weft
