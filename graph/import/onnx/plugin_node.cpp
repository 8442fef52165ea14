#include "graph/import/onnx/plugin_node.h"

#include "graph/import/onnx/file/proto.h"
#include "ops/core/registry.h"

namespace weft::onnx {

std::string qualified_name(const NodeProto& node) {
  return str(node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

const OpDef* find_plugin_op(const NodeProto& node) {
  if (const OpDef* op = node.domain.empty() ? nullptr : find_op(qualified_name(node))) return op;
  const OpDef* op = find_op(node.op_type);
  return op != nullptr && op->family == "plugin" ? op : nullptr;
}

void lower_plugin_node(Lowering& n, const OpDef& op) {
  Attributes attrs;
  for (const AttributeProto& attribute : n.node().attributes) {
    const AttrDef* declared = op.find_attr(attribute.name);
    if (declared != nullptr && declared->type == AttrType::kDType && n.has(attribute.name)) {
      attrs.set(attribute.name, n.get_dtype(attribute.name));
    } else {
      n.copy(attrs, attribute.name);
    }
  }
  n.emit(op.name, n.inputs(), attrs);
}

}  // namespace weft::onnx
