// The contents of a file, mapped or in memory, from which tensors are cut.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ops/core/tensor/tensor.h"

namespace weft {

/// Read-only bytes, and whatever keeps them alive.
class Bytes {
 public:
  Bytes() = default;
  /// Without an owner the bytes are only borrowed, and tensor() copies.
  Bytes(const void* data, int64_t size, std::shared_ptr<const Storage> owner = nullptr)
      : data_(static_cast<const std::byte*>(data)), size_(size), owner_(std::move(owner)) {}
  /// An aligned copy, from Allocator::current().
  static Bytes copy_of(std::string_view text);

  const std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), static_cast<size_t>(size_)}; }
  const std::shared_ptr<const Storage>& owner() const { return owner_; }

  /// Fails, calling the file truncated, unless the range lies inside.
  Bytes slice(int64_t offset, int64_t size) const;
  /// The dense, little-endian tensor that starts at `offset`, which may outlive these bytes. It is a view if
  /// they are owned and aligned for the dtype, else a copy. Bools other than 0 and 1 become 1.
  Tensor tensor(DType dtype, const Shape& shape, int64_t offset = 0) const;

 private:
  const std::byte* data_ = nullptr;
  int64_t size_ = 0;
  std::shared_ptr<const Storage> owner_;
};

/// A dense tensor, or a copy if it lies in a mapped file. People write over their files at any time.
Tensor unmapped(const Tensor& tensor);

/// Maps a file, or reads it if `copy` is set or it cannot be mapped, as a pipe cannot. Errors name the path.
Bytes read_file(const std::string& path, bool copy = false);

}  // namespace weft
