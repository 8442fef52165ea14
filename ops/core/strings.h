// Tensors of strings, for labels and categories. An element points to UTF-8 text that ends in a null byte, so
// ops move strings as they move any eight bytes. The text of an input is its caller's. That of a constant is
// interned: each distinct one is kept once, for the life of the process.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/core/tensor/tensor.h"

namespace weft {

using String = const char*;
template <>
inline constexpr DType kDTypeOf<String> = DType::kString;

/// Null, which a tensor of zeros holds, is the empty string.
inline std::string_view text_of(String element) { return element != nullptr ? element : ""; }

/// Interns them. Fails on a null byte.
Tensor from_strings(const Shape& shape, std::span<const std::string_view> texts);
/// In row-major order.
std::vector<std::string_view> to_strings(const Tensor& tensor);

}  // namespace weft
