// A value loses its rank after an If whose branches differ in it, as exporters' conditional squeezes do.
// These get it back, so that what follows can be lowered, fused and packed.
#pragma once

#include "base/function_ref.h"
#include "graph/import/expr.h"

namespace weft {

/// `x`, which its user needs to have this rank. If it has another, a run fails.
Expr with_rank(Expr x, int rank);
/// `x`, with the rank of `other` if that is known.
Expr with_rank_of(Expr x, Expr other);

/// `apply(x)`, for a function of [batch, channels, pixels...] that does not mind how the pixels are arranged,
/// and that either keeps them or, if it `pools`, leaves one.
Expr on_pixels(Expr x, bool pools, FunctionRef<Expr(Expr)> apply);

}  // namespace weft
