#include "graph/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "graph/io/paths.h"
#include "ops/core/text.h"

namespace weft {

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)), destination_(path_) {
  struct stat old{};
  const bool exists = ::stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    file_.reset(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_.valid()) fail_with_errno("write", path_);
    return;
  }
  std::array<char, PATH_MAX> resolved{};
  if (exists && ::realpath(path_.c_str(), resolved.data()) != nullptr) destination_ = resolved.data();
  create_temporary();
  if (exists) ::fchmod(file_.get(), old.st_mode & 0777U);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

// mkstemp would ignore the umask.
void AtomicFile::create_temporary() {
  for (int attempt = 0; !file_.valid(); ++attempt) {
    temporary_ = str(folder_of(destination_), "/.weft-", ::getpid(), '-', attempt, ".partial");
    file_.reset(::open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file_.valid() && errno != EEXIST) fail_with_errno("write", path_);
  }
}

void AtomicFile::write(const void* data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const int64_t count = ::write(file_.get(), static_cast<const char*>(data) + done, bytes - done);
    if (count < 0 && errno != EINTR) fail_with_errno("write", path_);
    done += std::max<int64_t>(count, 0);
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  const bool stored = ::fsync(file_.get()) == 0 && file_.reset();
  if (!stored || std::rename(temporary_.c_str(), destination_.c_str()) != 0) fail_with_errno("write", path_);
  temporary_.clear();
}

void write_file(const std::string& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace weft
