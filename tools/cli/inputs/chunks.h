// Feeds whole signals through a model that takes them in chunks.
#pragma once

#include <vector>

#include "base/function_ref.h"
#include "tools/cli/inputs/input_flags.h"

namespace weft::cli {

/// Binds the inputs, calls `run`, and gives the outputs. For a streaming model it does so for each chunk, and
/// joins the steps that the signal decides: those after the delay, and none that depend on what follows it.
std::vector<Tensor> run_over_signal(Context& context, const Inputs& inputs,
                                    FunctionRef<void(const Inputs& bound)> run);

}  // namespace weft::cli
