#include "stand_in/memory.h"

#include <new>

#include "stand_in/table.h"

namespace weft::ort {
namespace {

constexpr std::align_val_t kVectorAlignment{64};
/// The last whose OrtAllocator has only the three functions.
constexpr uint32_t kAllocatorVersion = 17;

}  // namespace

void* Allocator::take(size_t bytes) {
  void* memory = allocate(this, std::max<size_t>(bytes, 1));
  if (memory == nullptr)
    throw Status(Code::kFail, "the allocator could not give " + std::to_string(bytes) + " bytes");
  return memory;
}

char* Allocator::copy_of(std::string_view text) {
  auto* copy = static_cast<char*>(take(text.size() + 1));
  *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

Allocator& host_allocator() {
  static const MemoryInfo info;
  static Allocator allocator{
      kAllocatorVersion,
      [](Allocator*, size_t bytes) { return operator new(bytes, kVectorAlignment, std::nothrow); },
      [](Allocator*, void* memory) { operator delete(memory, kVectorAlignment); },
      [](const Allocator*) { return &info; }};
  return allocator;
}

void add_memory_entries(Table& table) {
  table.add("CreateMemoryInfo",
            [](std::string_view name, int32_t type, int id, int32_t memory_type, MemoryInfo*& out) {
              if (name != "Cpu" && name != "Cuda" && name != "CudaPinned")
                fail_as_missing("Memory named " + std::string(name));
              out = new MemoryInfo{std::string(name), type, id, memory_type};
            });
  table.add("CreateCpuMemoryInfo", [](int32_t type, int32_t memory_type, MemoryInfo*& out) {
    out = new MemoryInfo{"Cpu", type, 0, memory_type};
  });
  table.add("CompareMemoryInfo",
            [](const MemoryInfo& a, const MemoryInfo& b, int& out) { out = a == b ? 0 : -1; });
  table.add("MemoryInfoGetName", [](const MemoryInfo& info, const char*& out) { out = info.name.c_str(); });
  table.add("MemoryInfoGetId", [](const MemoryInfo& info, int& out) { out = info.id; });
  table.add("MemoryInfoGetMemType", [](const MemoryInfo& info, int32_t& out) { out = info.memory_type; });
  table.add("MemoryInfoGetType", [](const MemoryInfo& info, int32_t& out) { out = info.allocator_type; });
  table.add_plain("MemoryInfoGetDeviceType",
                  [](const MemoryInfo* info, int32_t* out) { *out = info->gpu() != kNoGpu; });
  table.add_plain("MemoryInfoGetVendorId",
                  [](const MemoryInfo* info) { return info->name == "Cpu" ? 0U : 0x10DEU; });
  table.add_plain("MemoryInfoGetDeviceMemType",
                  [](const MemoryInfo* info) { return info->name == "CudaPinned" ? 5 : 0; });
  table.add_release<MemoryInfo>("ReleaseMemoryInfo");

  table.add("GetAllocatorWithDefaultOptions", [](Allocator*& out) { out = &host_allocator(); });
  table.add("CreateAllocator", [](const void* /*session*/, const MemoryInfo& info, Allocator*& out) {
    if (info.gpu() != kNoGpu) fail_as_missing("CreateAllocator for a GPU");
    out = &host_allocator();
  });
  table.add("AllocatorAlloc",
            [](Allocator& allocator, size_t bytes, void*& out) { out = allocator.take(bytes); });
  table.add("AllocatorFree", [](Allocator& allocator, void* memory) { allocator.free(&allocator, memory); });
  table.add("AllocatorGetInfo",
            [](const Allocator& allocator, const MemoryInfo*& out) { out = allocator.info(&allocator); });
}

}  // namespace weft::ort
