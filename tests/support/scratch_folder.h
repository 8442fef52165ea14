#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::testing {

/// A new folder, removed with its contents. Its name has a space and an accent, as users' do.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  /// The path of a file inside, whose folders are made.
  std::string operator/(std::string_view name) const;

  /// Returns the file's path.
  std::string write(std::string_view name, std::string_view contents) const;
  std::string read(std::string_view name) const;
  /// The names at the top level, sorted.
  std::vector<std::string> list() const;

 private:
  std::string path_;
};

}  // namespace weft::testing
