#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "graph/builder.h"
#include "graph/use_lists.h"

namespace weft {

class Rewriter;

/// Shows `visit` each node once, in running order. It may look around, add nodes and replace values. Most
/// passes do that through the rules of graph/pattern.h.
///
/// Added nodes take the visited node's name and device. They are not visited, but later nodes see them as
/// their producers, so chains fuse in one sweep. After each visit, whatever lost its last use is removed, and
/// its name joins the fused_from of what was added. NotYetKnown ends a visit harmlessly. Returns whether
/// anything changed; if so the graph has been rebuilt, and all ids are new.
bool rewrite(Graph& graph, FunctionRef<void(Rewriter&, const Node&)> visit);

class Rewriter final : public GraphBuilder {
 public:
  /// How many times nodes and graph outputs read the value.
  int use_count(ValueId value) const;
  bool is_graph_output(ValueId value) const;
  /// The nodes that read the value, once for each time they do.
  std::vector<const Node*> users(ValueId value) const;
  /// The one reader of a value that is read once and is no graph output.
  const Node* sole_user(ValueId value) const;
  /// The producer of a value that is read once, if it is on the visited node's device: safe to fuse away.
  const Node* fusable_producer(ValueId value) const;

  /// Makes the readers of `old` read `replacement`, except those added in this visit. The two must be equal
  /// in dtype, shape and meaning.
  void replace(ValueId old, ValueId replacement);

 private:
  friend bool rewrite(Graph& graph, FunctionRef<void(Rewriter&, const Node&)> visit);

  explicit Rewriter(Graph& graph) : GraphBuilder(graph) {}
  UseLists& uses() const;
  void on_node_added(NodeId id) override;
  void begin_visit(const Node& node);
  void end_visit();
  void remove_if_unused(ValueId value, std::vector<std::string>& removed_names);

  mutable std::optional<UseLists> uses_;  // Made at first need: most passes find nothing in most graphs.
  std::vector<ValueId> maybe_unused_;
  const Node* visited_ = nullptr;
  size_t first_new_node_ = 0;
  size_t first_new_value_ = 0;
  bool changed_ = false;
};

}  // namespace weft
