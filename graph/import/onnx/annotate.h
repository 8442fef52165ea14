// What a model says beside its graph, and its maps. A map is a row of a matrix, with a column for each key.
#pragma once

#include "graph/graph.h"
#include "graph/import/onnx/file/proto.h"

namespace weft::onnx {

/// The keys of the value `name`, if a ZipMap makes it or a DictVectorizer reads it. Otherwise undefined.
Tensor map_keys_of(const GraphProto& graph, std::string_view name);

/// Gives `graph` the model's metadata and annotations.
void annotate(Graph& graph, const ModelProto& model);

}  // namespace weft::onnx
