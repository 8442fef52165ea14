// The vector loops of pointwise ops. An element's result does not depend on its place in the array.
#pragma once

#include <string_view>

#include "ops/core/loops/element_loop.h"

namespace weft::simd {

/// The parameters of a vector loop: the op's attributes of these names.
struct Coefficients {
  float alpha = 0;
  float beta = 0;
};

/// The loop of the op `name` on elements of `dtype`, which is not defined if there is none. Other names are
/// those of an op's special cases: see the table.
ElementLoop vector_loop(std::string_view name, DType dtype = DType::kFloat32, Coefficients coefficients = {});

/// The loop on floats of the op `outer`, whose input `side` is the result of `inner` on `dtype`; if there is
/// one. It takes the inputs of `inner` and then any other of `outer`, and rounds as the two ops would. A pair
/// that ends in a sum can also do a relu after it.
ElementLoop paired_loop(std::string_view inner, DType dtype, std::string_view outer, size_t side,
                        bool then_relu);

}  // namespace weft::simd
