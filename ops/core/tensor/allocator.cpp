#include "ops/core/tensor/allocator.h"

#include <algorithm>
#include <new>

#include "base/error.h"
#include "os/fork.h"
#include "os/memory.h"

namespace weft {
namespace {

// Large blocks are mapped, so that freeing them really returns memory, and so that they can use huge pages.
class HostMemory final : public MemorySource {
 public:
  void* acquire(int64_t bytes) override {
    if (bytes >= kSmallestMapped) return map_pages(bytes);
    return operator new(bytes, std::align_val_t{kAlignment}, std::nothrow);
  }

  void release(void* data, int64_t bytes) noexcept override {
    if (bytes < kSmallestMapped) {
      operator delete(data, std::align_val_t{kAlignment});
    } else {
      unmap_pages(data, bytes);
    }
  }

 private:
  static constexpr int64_t kSmallestMapped = 1 << 20;
};

Allocator*& scoped_allocator() {
  thread_local Allocator* allocator = nullptr;
  return allocator;
}

}  // namespace

Buffer::Buffer(std::shared_ptr<Allocator> allocator, int64_t bytes)
    : allocator_(std::move(allocator)), data_(allocator_->acquire(bytes)), size_(bytes) {}

Buffer::~Buffer() { allocator_->release(data_, size_); }

Allocator::Allocator() : source_(std::make_shared<HostMemory>()), cap_(physical_memory_bytes()) {}

Allocator::Allocator(std::shared_ptr<MemorySource> source) : source_(std::move(source)) {}

std::shared_ptr<Buffer> Allocator::allocate(int64_t bytes) {
  // Even an empty tensor gets an address.
  return std::make_shared<Buffer>(shared_from_this(), std::max<int64_t>(bytes, 1));
}

std::byte* Allocator::acquire(int64_t bytes) {
  const auto refuse = [&](const auto&... cause) {
    fail(ErrorCode::kOutOfMemory, "cannot allocate ", bytes, " bytes: ", cause...);
  };
  if (until_failure_.load() >= 0 && until_failure_.fetch_sub(1) == 0) refuse("an injected failure");
  int64_t before = in_use_;
  do {
    if (bytes > cap_ - before) refuse(before, " are in use, and the memory cap is ", cap_.load());
  } while (!in_use_.compare_exchange_weak(before, before + bytes));
  void* data = nullptr;
  try {
    data = source_->acquire(bytes);
    if (data == nullptr) refuse("the system has no more memory");
  } catch (...) {
    in_use_ -= bytes;
    throw;
  }
  int64_t peak = peak_;
  while (peak < before + bytes && !peak_.compare_exchange_weak(peak, before + bytes)) {
  }
  return static_cast<std::byte*>(data);
}

void Allocator::release(std::byte* data, int64_t bytes) noexcept {
  source_->release(data, bytes);
  in_use_ -= bytes;
}

Allocator& Allocator::current() {
  if (scoped_allocator() != nullptr) return *scoped_allocator();
  return *made_once([] { return std::make_shared<Allocator>(); });
}

Allocator::Scope::Scope(Allocator& allocator) : outer_(scoped_allocator()) {
  scoped_allocator() = &allocator;
}

Allocator::Scope::~Scope() { scoped_allocator() = outer_; }

}  // namespace weft
