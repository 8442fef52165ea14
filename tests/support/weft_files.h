// Editing .weft files as a forger would, to reach the checks that lie behind the checksums.
#pragma once

#include <cstring>
#include <string>

#include "graph/format/container.h"

namespace weft::testing {

inline FileHeader header_of(const std::string& file) {
  FileHeader header;
  std::memcpy(&header, file.data(), sizeof header);
  return header;
}

/// The file with `header`, whose checksums of itself and of both graphs are made right.
inline std::string resealed(std::string file, FileHeader header) {
  for (Section* section : {&header.graph, &header.packed_graph}) {
    if (static_cast<uint64_t>(section->offset) > file.size()) continue;
    section->checksum = checksum_of(std::string_view(file).substr(section->offset, section->size));
  }
  header.checksum = checksum_of(header);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

inline std::string resealed(const std::string& file) {
  return file.size() < sizeof(FileHeader) ? file : resealed(file, header_of(file));
}

}  // namespace weft::testing
