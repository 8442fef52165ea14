#include <algorithm>
#include <unordered_map>

#include "graph/passes/generic/passes.h"
#include "graph/pattern.h"
#include "graph/shape_arithmetic.h"

namespace weft {

void nest_concats(Graph& graph, const PassOptions& /*options*/) {
  using namespace pattern;
  struct Joined {
    std::vector<ValueId> parts;
    Attributes attrs;
    std::string device;
    ValueId value = kNoValue;
  };
  std::unordered_map<ValueId, Joined> latest;  // By its first part.
  const auto nest = [&](Rewriter& r, const Match& m) {
    const Node& node = m.node();
    // A graph's input may be state, which grows only as a first part.
    if (is_short(r.type(m.value())) || r.producer(node.input(0)) == nullptr) return kNoValue;
    Joined& last = latest[node.input(0)];
    ValueId value = m.value();
    if (r.producer(last.value) != nullptr && last.parts.size() < node.inputs.size() &&
        last.attrs == node.attrs && last.device == node.device &&
        std::equal(last.parts.begin(), last.parts.end(), node.inputs.begin())) {
      std::vector parts{last.value};
      parts.insert(parts.end(), node.inputs.begin() + std::ssize(last.parts), node.inputs.end());
      value = r.add("concat", parts, node.attrs);
    }
    last = {node.inputs, node.attrs, node.device, value};
    return value;
  };
  rewrite(graph, {{op("concat"), nest}});
}

}  // namespace weft
