// Graphs from and to files of every format.
#pragma once

#include <string>
#include <string_view>

#include "graph/graph.h"
#include "graph/io/bytes.h"
#include "graph/read_options.h"

namespace weft {

/// Reads a model, whose format is recognised by content. Errors start with the path.
Graph load_graph(const std::string& path, const ReadOptions& options = {});

/// Reads a model in memory. Weights point into `bytes` if those have an owner, and are copied otherwise. The
/// files that the model names are looked for in `folder`, and refused if that is empty.
Graph load_graph(const Bytes& bytes, const std::string& folder, const ReadOptions& options = {});

/// "weft", "JSON", "ONNX" and so on. For anything else it fails, saying what the file seems to be.
std::string_view format_name(const Bytes& bytes);

/// Writes JSON if `path` ends in ".json", and else a .weft file, which may also hold `packed`: the graph as
/// prepare_graph leaves it. The old file stays whole unless the new one is complete.
void save_graph(const Graph& graph, const std::string& path, const Graph* packed = nullptr);

}  // namespace weft
