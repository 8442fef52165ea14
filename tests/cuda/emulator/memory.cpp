// Device memory starts as NaNs, ends at a guard page, and crashes the host unless it is managed.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "base/checked.h"
#include "tests/cuda/emulator/emulator.h"

namespace weft::emulator {
namespace {

struct Allocation {
  cudaMemoryType type;
  std::byte* pages;
  size_t length;  // Without the guard page.
  int64_t bytes;
};

auto& allocations() {
  static auto* const by_address = new std::map<const std::byte*, Allocation, std::greater<>>;
  return *by_address;
}

// Where all these bytes lie.
cudaMemoryType type_of(const void* data, int64_t bytes) {
  const auto held = lock();
  const auto* first = static_cast<const std::byte*>(data);
  const auto found = allocations().lower_bound(first);
  const bool inside = found != allocations().end() && first + bytes <= found->first + found->second.bytes;
  return inside ? found->second.type : cudaMemoryTypeUnregistered;
}

cudaError_t allocate(cudaMemoryType type, void** data, size_t size) {
  expect_not_capturing();
  const auto bytes = static_cast<int64_t>(size);
  if (type != cudaMemoryTypeHost && bytes > controls().largest_allocation) return cudaErrorMemoryAllocation;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const size_t length = round_up(bytes, page);
  auto* pages =
      static_cast<std::byte*>(mmap(nullptr, length + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (pages == MAP_FAILED) return cudaErrorMemoryAllocation;
  mprotect(pages, length, PROT_READ | PROT_WRITE);
  std::memset(pages, 0xff, length);
  if (type == cudaMemoryTypeDevice) mprotect(pages, length, PROT_NONE);
  std::byte* first = pages + length - round_up(bytes, 256);
  const auto held = lock();
  allocations()[first] = {type, pages, length, bytes};
  *data = first;
  return cudaSuccess;
}

}  // namespace

void expect_on_device(const void* data, int64_t bytes, int64_t alignment) {
  const cudaMemoryType type = type_of(data, bytes);
  expect(type == cudaMemoryTypeDevice || type == cudaMemoryTypeManaged, "memory on the device");
  expect(reinterpret_cast<intptr_t>(data) % alignment == 0, "an aligned address");
}

bool is_pinned(const void* data) { return type_of(data, 1) == cudaMemoryTypeHost; }

void expose_device_memory(bool exposed) {
  for (const auto& [data, allocation] : allocations()) {
    if (allocation.type == cudaMemoryTypeDevice)
      mprotect(allocation.pages, allocation.length, exposed ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

}  // namespace weft::emulator

using namespace weft::emulator;

cudaError_t cudaMalloc(void** data, size_t bytes) { return allocate(cudaMemoryTypeDevice, data, bytes); }

cudaError_t cudaMallocManaged(void** data, size_t bytes, unsigned /*flags*/) {
  return allocate(cudaMemoryTypeManaged, data, bytes);
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  return allocate(cudaMemoryTypeHost, data, bytes);
}

cudaError_t cudaFree(void* data) {
  const auto held = lock();
  cudaDeviceSynchronize();
  const Allocation allocation = allocations().extract(static_cast<std::byte*>(data)).mapped();
  munmap(allocation.pages, allocation.length + sysconf(_SC_PAGESIZE));
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* data) { return cudaFree(data); }

cudaError_t cudaMemGetInfo(size_t* unused, size_t* total) {
  *unused = *total = controls().largest_allocation;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* data) {
  *attributes = {.type = type_of(data, 1)};
  return cudaSuccess;
}
