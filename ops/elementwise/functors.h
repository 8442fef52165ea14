// What each elementwise op does to one element, for both CPU and CUDA code. unary_ops.def and binary_ops.def
// give each functor its op and its types. Half types are widened to float before they get here.
//
// A functor with `divides_by_zero(a, b)` is safe on such operands, but the op must report them as an error.
#pragma once

#include "ops/elementwise/binary_functors.h"
#include "ops/elementwise/type_lists.h"
#include "ops/elementwise/unary_functors.h"
