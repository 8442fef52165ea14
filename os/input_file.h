#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "os/descriptor.h"

namespace weft {

/// A file or a pipe that is open for reading. Errors name its path.
class InputFile {
 public:
  explicit InputFile(std::string path);

  /// 0 for a pipe.
  int64_t size() const { return size_; }
  /// Returns how many bytes it read, which is 0 only at the end.
  int64_t read(std::byte* data, int64_t capacity);

 private:
  friend class FileMapping;

  std::string path_;
  Descriptor file_;
  int64_t size_ = 0;
};

/// A whole file as read-only memory. It may outlive the InputFile.
class FileMapping {
 public:
  explicit FileMapping(const InputFile& file);
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;
  ~FileMapping();

  /// Null if the file is empty or cannot be mapped, as a pipe cannot.
  std::byte* data() const { return data_; }
  /// Lets the system take back the pages that lie wholly in this range. They stay readable.
  void release_pages(const void* first, int64_t bytes) const;

 private:
  std::byte* data_ = nullptr;
  int64_t size_;
};

}  // namespace weft
