// The editable form of a graph. See docs/json-graphs.md.
#pragma once

#include <string>

#include "graph/graph.h"
#include "graph/io/bytes.h"
#include "graph/read_options.h"

namespace weft {

/// The files of constants are looked for in `folder`.
Graph read_json_graph(const Bytes& text, const std::string& folder, const ReadOptions& options = {});

/// Large constants go to a folder beside `path`: model.constants/ for model.json.
void write_json_graph(const Graph& graph, const std::string& path);

/// A node's "attrs" on their own, none of them fed. With `op`, "NaN" and "Infinity" can stand for floats.
Attributes parse_json_attributes(std::string_view json_object, const OpDef* op = nullptr);

/// As in an input's "shape": a number, a name or null for each axis.
std::string json_shape(const Dims& dims, std::span<const std::string> names = {});

}  // namespace weft
