#pragma once

#include <string>
#include <string_view>

namespace weft {

/// The path of a file that a model names, relative to the model's `folder`. Fails if the name is absolute or
/// holds "..", if it leads to a device or pipe, or if `folder` is empty, as it is for a model loaded from
/// memory. Symbolic links are the user's own doing, and a Hugging Face cache is made of them, so they are
/// followed wherever they lead.
std::string path_inside(std::string_view folder, std::string_view relative);

}  // namespace weft
