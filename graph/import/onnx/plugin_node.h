// Nodes of custom domains, which run as the ops of plug-ins.
#pragma once

#include <string>

#include "graph/import/onnx/lowering.h"

namespace weft::onnx {

/// "domain.OpType", or "OpType" in the default domain.
std::string qualified_name(const NodeProto& node);

/// The op of the node's qualified name, or else a plug-in's op named after its op type alone, or null.
const OpDef* find_plugin_op(const NodeProto& node);

void lower_plugin_node(Lowering& n, const OpDef& op);

}  // namespace weft::onnx
