#pragma once

#include <string_view>

#include "ops/core/loops/element_loop.h"

namespace weft::simd {

/// For vector_loop: the elementary functions of float64, and the rarer ones of float32. Null for any other.
ElementLoop::Function find_function(std::string_view name, DType dtype);

}  // namespace weft::simd
