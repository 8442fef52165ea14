#include "graph/io/paths.h"

#include <sys/stat.h>

#include <algorithm>

#include "ops/core/error.h"

namespace weft {

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string extension_of(std::string_view path) {
  const std::string_view name = file_name_of(path);
  std::string extension(name.substr(std::min(name.rfind('.'), name.size())));
  for (char& letter : extension) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return extension;
}

std::string path_inside(std::string_view folder, std::string_view relative) {
  std::string name(relative);
  std::replace(name.begin(), name.end(), '\\', '/');  // As written on Windows.
  if (name.empty() || name.find('\0') != std::string::npos) {
    fail(ErrorCode::kInvalidModel, quote(relative), " is not a file name");
  }
  const bool absolute = name[0] == '/' || name.find(":/") == 1;
  if (absolute || str('/', name, '/').find("/../") != std::string::npos) {
    fail(ErrorCode::kInvalidModel, "the path ", quote(relative),
         " leaves the model's folder; expected a relative path without '..'");
  }
  if (folder.empty()) {
    fail(ErrorCode::kIo, "the model needs the file ", quote(relative),
         ", but came from memory and has no folder; load it by its path");
  }
  std::string path = str(folder, '/', name);
  // An archive can hold a pipe, which would never end, or a link to a device.
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
    fail(ErrorCode::kInvalidModel, quote(relative), " is a device, pipe or socket; expected a file");
  }
  return path;
}

}  // namespace weft
