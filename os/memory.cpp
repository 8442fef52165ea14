#include "os/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstddef>
#include <fstream>
#include <string>

#include "base/checked.h"
#include "os/fork.h"

namespace weft {

int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

int64_t physical_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * page_bytes(); }

// getrusage would count the memory of the program that started this one.
int64_t peak_resident_bytes() {
  const DelayFork delay;  // A stream locks the global locale.
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; kibibytes == 0 && status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

void* map_pages(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  const int64_t length = round_up(bytes, page_bytes());
  const int64_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapping = mmap(nullptr, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  if (slack == 0) return mapping;
  const auto lead = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(mapping) % kHugePage);
  std::byte* data = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(data + length, slack - lead);
  madvise(data, length, MADV_HUGEPAGE);
  return data;
}

void unmap_pages(void* data, int64_t bytes) noexcept { munmap(data, bytes); }

bool address_space_is_capped() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool has_address_space(int64_t bytes) {
  void* area = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return area != MAP_FAILED && munmap(area, bytes) == 0;
}

}  // namespace weft
