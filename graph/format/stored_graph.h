// What the readers and writers of both formats must agree on.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace weft {

/// The size, in a stored shape, of an axis that is not fixed.
constexpr int64_t kFreeSize = -1;

Shape stored_shape(const Dims& dims);
/// Fails on a size below kFreeSize.
Dims dims_of_stored(const Shape& sizes);

/// Fails on a number that is no dtype.
DType dtype_of_stored(int64_t number);

/// Fails unless `device` is empty, "cpu", "cuda" or "cuda:N".
void check_device_name(std::string_view device);
/// Fails on far more attributes than the op has, which would take quadratic time to read. A few spare ones
/// pass, so that a later message can name them.
void check_attribute_count(const OpDef& op, size_t count);
/// Fails if the op is private to the optimiser, so that a file which holds it would not last.
void check_storable(const Node& node);

}  // namespace weft
