// A step that joins, such as a `concat` or the copy that makes a transposed view dense, only moves what other
// steps wrote. Those can write it to its place instead.
#pragma once

#include "runtime/plan/plan.h"

namespace weft {

/// Makes a buffer a part of the one that it is copied into, where every step that touches it can take the
/// strides that it then has. The joining step stays: it copies the other parts, and its readers wait for it.
void write_parts_in_place(Plan& plan);

/// Calls `visit(input, place)` with each input of a step that joins, and the part of its output that takes
/// it.
void for_each_place(const Plan& plan, const Step& join,
                    FunctionRef<void(int tensor, const View& place)> visit);

}  // namespace weft
