#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "os/descriptor.h"

namespace weft {

/// Writes a file beside its destination, and renames it into place on commit(). Until then the old file stays
/// whole, and mappings of it stay valid even afterwards. Devices and pipes are written directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes what was not committed.
  ~AtomicFile();

  void write(const void* data, int64_t bytes);
  void write(std::string_view text) { write(text.data(), static_cast<int64_t>(text.size())); }
  /// `whence` is as for std::fseek. Returns the new position.
  int64_t seek(int64_t offset, int whence);
  void commit();

  /// For libraries that write by themselves.
  int descriptor() const { return file_.get(); }

 private:
  std::string handle() const;
  /// Calls `create` on temporary names until one is new.
  void claim_name(FunctionRef<bool(const char* name)> create);

  std::string path_;         // As the caller spelled it.
  std::string destination_;  // With symbolic links followed.
  std::string temporary_;    // Empty while the file has no name.
  bool direct_ = false;
  Descriptor file_;
};

/// Replaces a file, or leaves it as it was.
void write_file(const std::string& path, std::string_view contents);

}  // namespace weft
