#pragma once

#include <cstdint>

namespace weft {

/// Whatever keeps a tensor's bytes alive: an allocation, a mapped file, a caller's array.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// Whether another process can change these bytes, as it can those of a mapped file.
  virtual bool is_shared() const { return false; }
  /// A hint that these bytes are unlikely to be read again. They stay readable. A mapped file drops its
  /// pages.
  virtual void release_pages(const void* /*data*/, int64_t /*bytes*/) const {}
};

}  // namespace weft
