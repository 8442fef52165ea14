// Graphs saved by ND4J SameDiff. docs/samediff.md says what is read, and how.
#pragma once

#include "graph/graph.h"
#include "graph/io/bytes.h"
#include "graph/read_options.h"

namespace weft {

/// The format has no signature, so this accepts any FlatBuffer that has none either.
bool is_samediff(const Bytes& bytes);

Graph read_samediff(const Bytes& bytes, const ReadOptions& options);

}  // namespace weft
