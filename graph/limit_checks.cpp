#include "graph/limit_checks.h"

#include "base/error.h"

namespace weft {

void check_node_count(int64_t count, const Limits& limits) {
  require(count <= limits.nodes, ErrorCode::kLimit, "the model expands to more than ", limits.nodes,
          " nodes, which is the limit (--max-nodes)");
}

void check_nesting(int64_t depth, const Limits& limits) {
  require(depth <= limits.nesting, ErrorCode::kLimit, "subgraphs or functions nest more than ",
          limits.nesting, " deep, which is the limit (--max-nesting)");
}

}  // namespace weft
