// The passes for 8-bit activations, in the order in which they should run.
#pragma once

#include "base/function_ref.h"
#include "graph/passes/pass.h"

namespace weft {

/// Quantisers round every value to 8 bits and back, also inside attention and norms. This removes the round
/// trips that `fuse` would otherwise have taken into such a node. Returns whether there were any.
bool drop_inner_round_trips(Graph& graph, FunctionRef<void(Graph&)> fuse);

/// On the CPU: `quantize` and `dequantize` with one constant scale become pointwise ops. Ops that only move
/// or pick elements then work on the bytes.
void keep_bytes(Graph& graph, const PassOptions& options);

/// On the CPU: pointwise ops from one tensor of bytes to another become a table, or nothing.
void tabulate_bytes(Graph& graph, const PassOptions& options);

/// On the CPU: GEMMs and convolutions of bytes with constant weights, whether they are written as integer
/// ops or between dequantising ones, are packed. They take in the scales, the bias and the rounding after
/// them.
void pack_integer_gemms(Graph& graph, const PassOptions& options);

/// Computes the depthwise integer convolutions that are left in float32, which holds their short sums
/// exactly.
void widen_depthwise_integers(Graph& graph, const PassOptions& options);

/// A packed integer op takes in the residual sum of bytes after it.
void fuse_integer_sums(Graph& graph, const PassOptions& options);

}  // namespace weft
