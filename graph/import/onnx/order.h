#pragma once

#include <vector>

#include "graph/import/onnx/file/proto.h"

namespace weft::onnx {

/// The nodes that the values `wanted` need: in the file's order, except that each follows those that it
/// reads. Fails on a cycle, and on a name that two nodes define.
std::vector<const NodeProto*> needed_nodes(const GraphProto& graph, const Names& wanted);

}  // namespace weft::onnx
