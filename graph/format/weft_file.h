// Weft's own file format. See docs/file-format.md.
#pragma once

#include <string>

#include "graph/graph.h"
#include "graph/io/bytes.h"
#include "graph/read_options.h"

namespace weft {

bool is_weft(const Bytes& file);

/// Checks everything but the weights, which it does not touch. The result is `prepared` if it is the packed
/// graph: that needs options.use_packed, a file packed for this build and CPU, and no fetching of
/// anything but all the outputs.
Graph read_weft(const Bytes& file, const ReadOptions& options = {});

/// Fails unless every section, the weights included, matches its checksum.
void verify_weft(const Bytes& file);

/// `packed`, if given, is `graph` as prepared for this CPU. Constants that the two share are stored once.
void write_weft(const Graph& graph, const std::string& path, const Graph* packed = nullptr);

}  // namespace weft
