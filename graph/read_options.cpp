#include "graph/read_options.h"

#include "graph/io/path_inside.h"

namespace weft {

Bytes read_side_file(const std::string& folder, std::string_view name, const ReadOptions& options) {
  Bytes bytes = read_file(path_inside(folder, name), options.copy_weights);
  if (options.side_files != nullptr) options.side_files->emplace(name, bytes);
  return bytes;
}

}  // namespace weft
