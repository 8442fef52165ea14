#include <unordered_map>

#include "graph/passes/generic/passes.h"
#include "graph/rewriter.h"

namespace weft {
namespace {

// Exporters repeat small constants, such as axes and scales, at every use.
constexpr int64_t kLargestComparedBytes = 256;

// Equal for two nodes exactly when they compute the same.
std::string fingerprint(const Rewriter& r, const Node& node) {
  std::string key = str(node.op->name, ' ', node.device, ' ', node.outputs.size());
  for (const ValueId input : node.inputs) {
    const Tensor* constant = r.constant_of(input);
    if (constant == nullptr || constant->kind() != ValueKind::kTensor ||
        constant->byte_size() > kLargestComparedBytes) {
      key += str(" %", input);
    } else {
      key += str(' ', *constant, std::string_view(constant->data<char>(), constant->byte_size()));
    }
  }
  for (const NamedAttribute& attribute : node.attrs) key += str(' ', attribute.name, '=', attribute.value);
  return key;
}

}  // namespace

void merge_duplicates(Graph& graph, const PassOptions& /*options*/) {
  std::unordered_map<std::string, const Node*> seen;
  rewrite(graph, [&](Rewriter& r, const Node& node) {
    if (node.op->stateful || !node.subgraphs.empty()) return;
    const Node* first = seen.try_emplace(fingerprint(r, node), &node).first->second;
    if (first == &node || first->op == nullptr || !(first->attrs == node.attrs)) return;
    for (size_t i = 0; i < node.outputs.size(); ++i) r.replace(node.outputs[i], first->outputs[i]);
  });
}

}  // namespace weft
