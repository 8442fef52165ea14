#pragma once

#include "ops/signal/fft_layout.h"

namespace weft {

/// Runs one pass on the context's threads. Both tensors may have any strides, and may be the very same one. A
/// real input stands for a complex one where the pass needs that. If there is a `window`, it is real and
/// dense, as long as the input's axis, and multiplies each line first.
///
/// Plans are kept by the context's stream, and go with it.
void run_fft_pass(KernelContext& c, const FftPass& pass, const Tensor& input, const Tensor& output,
                  const Tensor& window = {});

}  // namespace weft
