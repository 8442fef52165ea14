#include "tests/support/scratch_folder.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "graph/io/bytes.h"
#include "os/descriptor.h"

namespace weft::testing {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() : path_(fs::temp_directory_path() / "weft é-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) fail_with_errno("create", path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchFolder::operator/(std::string_view name) const {
  const fs::path path = fs::path(path_) / name;
  fs::create_directories(path.parent_path());
  return path;
}

std::string ScratchFolder::write(std::string_view name, std::string_view contents) const {
  std::string path = *this / name;
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) fail_with_errno("write", path);
  if (!contents.empty()) std::fwrite(contents.data(), 1, contents.size(), file);
  if (std::fclose(file) != 0) fail_with_errno("write", path);
  return path;
}

std::string ScratchFolder::read(std::string_view name) const {
  return std::string(read_file(*this / name).text());
}

std::vector<std::string> ScratchFolder::list() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_))
    names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace weft::testing
