// The passes that turn pointwise ops into programs, in the order in which they should run.
#pragma once

#include "graph/passes/pass.h"

namespace weft {

/// On the CPU: the square of a complex magnitude becomes re² + im², which takes no root.
void expand_power_spectra(Graph& graph, const PassOptions& options);

/// On the CPU: an op that takes an epilogue takes in the pointwise ops after it, as far as they come to one
/// value.
void fuse_epilogues(Graph& graph, const PassOptions& options);

/// On the CPU: an op that takes a prologue takes in the pointwise ops that nothing else needs.
void fuse_prologues(Graph& graph, const PassOptions& options);

/// On any device: pointwise ops that read each other's results, or the same value, become one `pointwise`.
void fuse_pointwise(Graph& graph, const PassOptions& options);

}  // namespace weft
