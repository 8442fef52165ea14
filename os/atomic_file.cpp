#include "os/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/text.h"
#include "os/paths.h"

namespace weft {

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)), destination_(path_) {
  struct stat old{};
  const bool exists = ::stat(path_.c_str(), &old) == 0;
  direct_ = exists && !S_ISREG(old.st_mode);
  if (direct_) {
    file_.reset(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_.valid()) fail_with_errno("write", path_);
    return;
  }
  if (std::string real = real_path(path_); !real.empty()) destination_ = std::move(real);
  // Where the system allows, the file has no name until it is complete, so that even a kill leaves nothing.
  file_.reset(::open(folder_of(destination_).c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0666));
  if (!file_.valid() || ::access(handle().c_str(), F_OK) != 0) {
    file_.reset();
    claim_name([&](const char* name) {
      file_.reset(::open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
      return file_.valid();
    });
  }
  if (exists) ::fchmod(file_.get(), old.st_mode & 0777U);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

std::string AtomicFile::handle() const { return str("/proc/self/fd/", file_.get()); }

// mkstemp would ignore the umask, and cannot name a file that is already open.
void AtomicFile::claim_name(FunctionRef<bool(const char*)> create) {
  for (int attempt = 0; temporary_.empty(); ++attempt) {
    const std::string name = str(folder_of(destination_), "/.weft-", ::getpid(), '-', attempt, ".partial");
    if (create(name.c_str())) {
      temporary_ = name;
    } else if (errno != EEXIST) {
      fail_with_errno("write", path_);
    }
  }
}

void AtomicFile::write(const void* data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const int64_t count = ::write(file_.get(), static_cast<const char*>(data) + done, bytes - done);
    if (count < 0 && errno != EINTR) fail_with_errno("write", path_);
    done += std::max<int64_t>(count, 0);
  }
}

int64_t AtomicFile::seek(int64_t offset, int whence) {
  const int64_t position = ::lseek(file_.get(), offset, whence);
  if (position < 0) fail_with_errno("write", path_);
  return position;
}

void AtomicFile::commit() {
  if (direct_) return;
  if (::fsync(file_.get()) != 0) fail_with_errno("write", path_);
  claim_name([&](const char* name) {
    return ::linkat(AT_FDCWD, handle().c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  });
  if (!file_.reset() || std::rename(temporary_.c_str(), destination_.c_str()) != 0)
    fail_with_errno("write", path_);
  temporary_.clear();
}

void write_file(const std::string& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace weft
