#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "ops/core/tensor/storage.h"

namespace weft {

/// Every allocation, and every buffer within an arena, starts at a multiple of this.
constexpr int64_t kAlignment = 64;

/// Where bytes come from: the host's heap, or a device.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  /// Returns null when there is not enough.
  virtual void* acquire(int64_t bytes) = 0;
  virtual void release(void* data, int64_t bytes) noexcept = 0;
};

class Allocator;

/// An allocation, given back when the last tensor on it goes.
class Buffer final : public Storage {
 public:
  Buffer(std::shared_ptr<Allocator> allocator, int64_t bytes);
  ~Buffer() override;

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  bool holds(const std::byte* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(data_) <
           static_cast<uintptr_t>(size_);
  }

 private:
  std::shared_ptr<Allocator> allocator_;
  std::byte* data_;
  int64_t size_;
};

/// Serves all tensor memory, counts it and caps it. Thread-safe. Make it with std::make_shared.
class Allocator : public std::enable_shared_from_this<Allocator> {
 public:
  /// Host memory, capped at the machine's own.
  Allocator();
  explicit Allocator(std::shared_ptr<MemorySource> source);

  /// Uninitialised bytes. Fails with kOutOfMemory.
  std::shared_ptr<Buffer> allocate(int64_t bytes);

  void set_cap(int64_t bytes) { cap_ = bytes; }
  int64_t bytes_in_use() const { return in_use_; }
  int64_t peak_bytes() const { return peak_; }

  /// Fault injection: lets `count` allocations succeed and fails the next one. A negative count fails none.
  void fail_after(int64_t count) { until_failure_ = count; }

  /// The host allocator of the innermost Scope on this thread, or else a shared one.
  static Allocator& current();

  /// Charges a whole load or run to one allocator, without handing it to every function on the way.
  class Scope {
   public:
    explicit Scope(Allocator& allocator);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Allocator* outer_;
  };

 private:
  friend class Buffer;
  std::byte* acquire(int64_t bytes);
  void release(std::byte* data, int64_t bytes) noexcept;

  std::shared_ptr<MemorySource> source_;
  std::atomic<int64_t> cap_ = INT64_MAX / 4;
  std::atomic<int64_t> in_use_ = 0;
  std::atomic<int64_t> peak_ = 0;
  std::atomic<int64_t> until_failure_ = -1;
};

}  // namespace weft
