#include "graph/io/bytes.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/checked.h"
#include "ops/core/tensor/allocator.h"
#include "os/input_file.h"

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little, "files are little-endian, and are used in place");

constexpr int64_t kSmallestRead = 1 << 12;

class MappedStorage final : public Storage {
 public:
  explicit MappedStorage(const InputFile& file) : mapping_(file) {}

  std::byte* data() const { return mapping_.data(); }
  bool is_shared() const override { return true; }
  void release_pages(const void* first, int64_t bytes) const override {
    mapping_.release_pages(first, bytes);
  }

 private:
  FileMapping mapping_;
};

Bytes read_to_end(InputFile& file) {
  auto buffer = Allocator::current().allocate(std::max(file.size() + 1, kSmallestRead));
  int64_t size = 0;
  while (true) {
    if (size == buffer->size()) {
      auto larger = Allocator::current().allocate(checked_mul(size, 2));
      std::memcpy(larger->data(), buffer->data(), size);
      buffer = std::move(larger);
    }
    const int64_t count = file.read(buffer->data() + size, buffer->size() - size);
    if (count == 0) return {buffer->data(), size, buffer};
    size += count;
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
  InputFile file(path);
  if (!copy) {
    const auto mapped = std::make_shared<MappedStorage>(file);
    if (mapped->data() != nullptr) return {mapped->data(), file.size(), mapped};
  }
  return read_to_end(file);
}

}  // namespace weft
