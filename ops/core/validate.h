// Checks one use of an op against its declaration.
#pragma once

#include "ops/core/op_def.h"

namespace weft {

/// The attributes converted to their declared types, in declaration order, with defaults filled in.
/// Fails on one that is unknown, missing or mistyped.
Attributes complete_attributes(const OpDef& op, const Attributes& given);

/// Checks the number and dtypes of the inputs, and gives the outputs their dtypes and what is known of their
/// shapes.
void infer_outputs(ShapeContext& c);

/// The floating-point operations of a call whose outputs are inferred, or 0 if sizes are unknown.
double count_flops(const ShapeContext& c);

}  // namespace weft
