#pragma once

#include <string>
#include <string_view>

namespace weft {

/// "a/b.onnx" gives "a", and "b.onnx" gives ".".
std::string folder_of(std::string_view path);
/// "a/b.onnx" gives "b.onnx".
std::string_view file_name_of(std::string_view path);
/// "a/b.ONNX" gives ".onnx"; "" if there is none.
std::string extension_of(std::string_view path);

/// The path of a file that a model names, relative to the model's `folder`. Fails if the name is absolute or
/// holds "..", if it leads to a device or pipe, or if `folder` is empty, as it is for a model loaded from
/// memory. Symbolic links are the user's own doing, and a Hugging Face cache is made of them, so they are
/// followed wherever they lead.
std::string path_inside(std::string_view folder, std::string_view relative);

}  // namespace weft
