#include "graph/io/bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "graph/io/descriptor.h"
#include "ops/core/allocator.h"
#include "ops/core/checked.h"

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little, "files are little-endian, and are used in place");

constexpr int64_t kSmallestRead = 1 << 12;

class Mapping final : public Storage {
 public:
  Mapping(const Descriptor& file, int64_t size)
      : start_(::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0)), size_(size) {}
  ~Mapping() override {
    if (valid()) ::munmap(start_, size_);
  }

  bool valid() const { return start_ != MAP_FAILED; }
  std::byte* data() const { return static_cast<std::byte*>(start_); }

  bool is_shared() const override { return true; }

  // Pages shared with a neighbour stay.
  void release_pages(const void* first, int64_t bytes) const override {
    const int64_t page = ::sysconf(_SC_PAGESIZE);
    const int64_t offset = static_cast<const std::byte*>(first) - data();
    if (offset < 0 || offset > size_ || bytes > size_ - offset) return;
    const int64_t begin = round_up(offset, page);
    const int64_t end = (offset + bytes) / page * page;
    if (begin < end) ::madvise(data() + begin, end - begin, MADV_DONTNEED);
  }

 private:
  void* start_;
  int64_t size_;
};

Bytes read_to_end(const Descriptor& file, int64_t expected_size, const std::string& path) {
  auto buffer = Allocator::current().allocate(std::max(expected_size + 1, kSmallestRead));
  int64_t size = 0;
  while (true) {
    if (size == buffer->size()) {
      auto larger = Allocator::current().allocate(checked_mul(size, 2));
      std::memcpy(larger->data(), buffer->data(), size);
      buffer = std::move(larger);
    }
    const int64_t count = ::read(file.get(), buffer->data() + size, buffer->size() - size);
    if (count == 0) return {buffer->data(), size, buffer};
    if (count < 0 && errno != EINTR) fail_with_errno("read", path);
    size += std::max<int64_t>(count, 0);
  }
}

// A little at a time, so that a weight and the pages that it came from are never both in memory.
Tensor moved_out(const Bytes& source, DType dtype, const Shape& shape) {
  constexpr int64_t kStep = 4 << 20;
  Tensor target = Tensor::allocate(dtype, shape);
  for (int64_t done = 0; done < source.size(); done += kStep) {
    const int64_t count = std::min(kStep, source.size() - done);
    std::memcpy(target.bytes() + done, source.data() + done, count);
    // The page that straddles two steps goes with the second.
    const int64_t first = std::max<int64_t>(done - kStep, 0);
    if (source.owner()) source.owner()->release_pages(source.data() + first, done + count - first);
  }
  return target;
}

// C++ gives no meaning to a bool that is neither 0 nor 1.
Tensor checked_bools(Tensor tensor) {
  const uint8_t* raw = tensor.data<uint8_t>();
  if (std::all_of(raw, raw + tensor.size(), [](uint8_t byte) { return byte <= 1; })) return tensor;
  Tensor clean = Tensor::allocate(DType::kBool, tensor.shape());
  std::transform(raw, raw + tensor.size(), clean.data<bool>(), [](uint8_t byte) { return byte != 0; });
  return clean;
}

}  // namespace

Bytes Bytes::copy_of(std::string_view text) {
  const Tensor copy = Tensor::copy_of(DType::kUInt8, {static_cast<int64_t>(text.size())}, text.data());
  return {copy.bytes(), copy.size(), copy.owner()};
}

Bytes Bytes::slice(int64_t offset, int64_t size) const {
  require(offset >= 0 && size >= 0 && offset <= size_ && size <= size_ - offset, ErrorCode::kInvalidModel,
          "the file is truncated or damaged: expected ", size, " bytes at offset ", offset,
          ", but there are ", size_, " in all");
  return {data_ + offset, size, owner_};
}

Tensor Bytes::tensor(DType dtype, const Shape& shape, int64_t offset) const {
  require(dtype != DType::kString, ErrorCode::kInvalidModel, "strings cannot be stored as plain elements");
  const Bytes part = slice(offset, byte_size(dtype, element_count(shape)));
  const int64_t alignment = std::max<int64_t>(element_size(dtype), 1);
  const bool usable = owner_ && reinterpret_cast<uintptr_t>(part.data_) % alignment == 0;
  Tensor result = usable ? Tensor(dtype, shape, part.data_, owner_) : moved_out(part, dtype, shape);
  return dtype == DType::kBool ? checked_bools(std::move(result)) : result;
}

Tensor unmapped(const Tensor& tensor) {
  if (tensor.kind() != ValueKind::kTensor || !tensor.owner() || !tensor.owner()->is_shared()) return tensor;
  return moved_out({tensor.bytes(), tensor.byte_size(), tensor.owner()}, tensor.dtype(), tensor.shape());
}

Bytes read_file(const std::string& path, bool copy) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file.valid() || ::fstat(file.get(), &status) != 0) fail_with_errno("open", path);
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::kIo, quote(path), " is a folder; expected a file");
  if (!copy && S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto mapping = std::make_shared<Mapping>(file, status.st_size);
    if (mapping->valid()) return {mapping->data(), status.st_size, mapping};
  }
  return read_to_end(file, status.st_size, path);
}

}  // namespace weft
