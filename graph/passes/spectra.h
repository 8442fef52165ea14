// Passes for graphs that work on spectra.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// ONNX keeps a spectrum as pairs of reals. This delays `asReal` past slices and transposes of the other
/// axes, and drops it where `asComplex` follows.
void keep_spectra_complex(Graph& graph, const PassOptions& options);

/// Makes one op of |z|², spelt as the square of `abs` or as the sum of a pair's squares.
void fuse_power_spectra(Graph& graph, const PassOptions& options);

}  // namespace weft
