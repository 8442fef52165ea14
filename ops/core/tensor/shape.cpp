#include "ops/core/tensor/shape.h"

#include <algorithm>

#include "base/error.h"

namespace weft {

void fail_for_rank(int64_t rank) {
  fail(ErrorCode::kLimit, "a tensor has ", rank, " or more axes; the limit is ", kMaxRank);
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    require(size >= 0, "the shape ", shape, " has a negative size");
    empty = empty || size == 0;
    const bool overflow = __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count);
    require(!overflow, "the shape ", shape, " has more elements than 64 bits can count");
  }
  return empty ? 0 : count;
}

Strides dense_strides(const Shape& shape) {
  Strides strides = shape;
  int64_t step = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_dense(const Shape& shape, const Strides& strides) {
  int64_t step = 1;
  bool dense = true;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] == 0) return true;
    dense = dense && (shape[axis] == 1 || strides[axis] == step);
    step *= shape[axis];
  }
  return dense;
}

Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  const int added = target.size() - shape.size();
  require(added >= 0, "the shape ", shape, " does not broadcast to ", target);
  Strides result = Strides::filled(target.size(), 0);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    require(shape[axis] == target[added + axis], "the shape ", shape, " does not broadcast to ", target);
    result[added + axis] = strides[axis];
  }
  return result;
}

int normalize_axis(int64_t axis, int rank) {
  require(rank > 0, "axis ", axis, " is out of range: a scalar has no axes");
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range; expected ", -rank, " to ",
          rank - 1);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

PerAxis<bool> axis_flags(std::span<const int64_t> axes, int rank) {
  auto flags = PerAxis<bool>::filled(rank, false);
  for (const int64_t axis : axes) {
    bool& flag = flags[normalize_axis(axis, rank)];
    require(!flag, "the axes ", axes, " name axis ", axis, " twice");
    flag = true;
  }
  return flags;
}

}  // namespace weft
