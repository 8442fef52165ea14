#include "graph/io/path_inside.h"

#include <algorithm>

#include "base/error.h"
#include "os/paths.h"

namespace weft {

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
  if (file_kind(path) == FileKind::kSpecial) {
    fail(ErrorCode::kInvalidModel, quote(relative), " is a device, pipe or socket; expected a file");
  }
  return path;
}

}  // namespace weft
