#include "os/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/checked.h"
#include "os/memory.h"

namespace weft {

InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status{};
  if (!file_.valid() || ::fstat(file_.get(), &status) != 0) fail_with_errno("open", path_);
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::kIo, quote(path_), " is a folder; expected a file");
  if (S_ISREG(status.st_mode)) size_ = status.st_size;
}

int64_t InputFile::read(std::byte* data, int64_t capacity) {
  while (true) {
    const int64_t count = ::read(file_.get(), data, capacity);
    if (count >= 0) return count;
    if (errno != EINTR) fail_with_errno("read", path_);
  }
}

FileMapping::FileMapping(const InputFile& file) : size_(file.size()) {
  void* start = size_ > 0 ? ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.file_.get(), 0) : MAP_FAILED;
  if (start != MAP_FAILED) data_ = static_cast<std::byte*>(start);
}

FileMapping::~FileMapping() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

void FileMapping::release_pages(const void* first, int64_t bytes) const {
  const int64_t page = page_bytes();
  const int64_t offset = static_cast<const std::byte*>(first) - data_;
  if (offset < 0 || offset > size_ || bytes > size_ - offset) return;
  const int64_t begin = round_up(offset, page);
  const int64_t end = (offset + bytes) / page * page;
  if (begin < end) ::madvise(data_ + begin, end - begin, MADV_DONTNEED);
}

}  // namespace weft
