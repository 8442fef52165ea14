#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/model.h"

namespace weft::cli {

/// Makes up the inputs that `shape_flags` give a shape ("x=1x3"), and with `fill_all` every other that
/// the model needs. A free size is that of its name ("batch=8", or another axis), or what the file advises,
/// or 1. Floats lie in [-1, 1), and integers are 0 or 1, which suits indices and masks.
void add_random_inputs(const Model& model, const std::vector<std::string>& shape_flags, bool fill_all,
                       uint64_t seed, std::vector<Tensor>& inputs);

}  // namespace weft::cli
