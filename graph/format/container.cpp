#include "graph/format/container.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstddef>
#include <cstring>

#include "base/checked.h"
#include "graph/format/weft_file.h"
#include "ops/core/loops/dispatch.h"
#include "ops/core/tensor/allocator.h"

namespace weft {

uint64_t checksum_of(std::span<const std::string_view> pieces) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const std::string_view piece : pieces) XXH3_64bits_update(&state, piece.data(), piece.size());
  return XXH3_64bits_digest(&state);
}

uint64_t checksum_of(std::string_view bytes) { return checksum_of(std::span(&bytes, 1)); }

uint64_t checksum_of(const FileHeader& header) {
  return checksum_of(Bytes(&header, offsetof(FileHeader, checksum)).text());
}

uint64_t packing_key() { return checksum_of(str(kernel_sources_digest(), simd::active_target_name())); }

bool is_weft(const Bytes& file) {
  constexpr int64_t kOffset = offsetof(FileHeader, identifier);
  return file.size() >= kOffset + std::ssize(kFileIdentifier) &&
         std::memcmp(file.data() + kOffset, kFileIdentifier.data(), kFileIdentifier.size()) == 0;
}

FileHeader read_header(const Bytes& file) {
  FileHeader header;
  std::memcpy(&header, file.slice(0, sizeof header).data(), sizeof header);
  require(header.version >= kFirstVersion && header.version <= kNewestVersion, ErrorCode::kUnsupported,
          "the file has format version ", header.version, ", and this Weft reads version ", kFirstVersion,
          " to ", kNewestVersion, "; use a newer Weft, or convert the original model again");
  require(header.checksum == checksum_of(header), ErrorCode::kInvalidModel,
          "the file is damaged: its header does not match its checksum");
  const int64_t size = checked_add(header.packed_weights.offset, header.packed_weights.size);
  require(file.size() >= size, ErrorCode::kInvalidModel, "the file is truncated: it has ", file.size(),
          " of its ", size, " bytes; copy or download it again");
  for (const Section& section : {header.graph, header.packed_graph, header.weights, header.packed_weights}) {
    file.slice(section.offset, section.size);
    require(section.offset % kAlignment == 0, ErrorCode::kInvalidModel, "a section starts at ",
            section.offset, "; expected a multiple of ", kAlignment);
  }
  require(header.packed_weights.offset == header.weights.offset + header.weights.size,
          ErrorCode::kInvalidModel, "the packed weights do not start where the weights end");
  return header;
}

Bytes verified_section(const Bytes& file, const Section& section, std::string_view name) {
  Bytes bytes = file.slice(section.offset, section.size);
  require(checksum_of(bytes.text()) == section.checksum, ErrorCode::kInvalidModel,
          "the file is damaged: the checksum of its ", name, " is wrong; copy or convert it again");
  return bytes;
}

void verify_weft(const Bytes& file) {
  const FileHeader header = read_header(file);
  verified_section(file, header.graph, "graph");
  verified_section(file, header.packed_graph, "packed graph");
  verified_section(file, header.weights, "weights");
  verified_section(file, header.packed_weights, "packed weights");
}

}  // namespace weft
