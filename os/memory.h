// Memory from the system, past the C++ allocator.
#pragma once

#include <cstdint>

namespace weft {

int64_t page_bytes();
int64_t physical_memory_bytes();
/// The most memory that this process has had resident.
int64_t peak_resident_bytes();

/// Zeroed pages, which are huge ones where that is possible; or null.
void* map_pages(int64_t bytes);
void unmap_pages(void* data, int64_t bytes) noexcept;

bool address_space_is_capped();
bool has_address_space(int64_t bytes);

}  // namespace weft
