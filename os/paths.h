#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

/// "a/b.onnx" gives "a", and "b.onnx" gives ".".
std::string folder_of(std::string_view path);
/// "a/b.onnx" gives "b.onnx".
std::string_view file_name_of(std::string_view path);
/// "a/b.ONNX" gives ".onnx"; "" if there is none.
std::string extension_of(std::string_view path);

enum class FileKind : uint8_t { kAbsent, kFile, kFolder, kSpecial };

/// Of what the path leads to. Devices, pipes and sockets are special.
FileKind file_kind(const std::string& path);
/// The absolute path with symbolic links followed, or "" if it leads nowhere.
std::string real_path(const std::string& path);
/// Unless it exists. Its parent must.
void make_folder(const std::string& path);

}  // namespace weft
