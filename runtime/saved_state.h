// A Context's state as bytes. docs/file-format.md has the layout.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/core/tensor/tensor.h"

namespace weft {

struct SavedState {
  /// By the name of its input, in host memory. One that is undefined is still at its first value.
  std::vector<std::pair<std::string, Tensor>> values{};
  uint64_t seed = 0;
  std::map<uint64_t, uint64_t> positions{};  ///< Of the random nodes, by key.
};

std::string encode_state(const SavedState& state);
/// The tensors own their elements.
SavedState decode_state(std::string_view bytes);

}  // namespace weft
