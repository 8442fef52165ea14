// What the passes of pointwise.h share: which nodes may fuse, and making a program of some of them.
#pragma once

#include <span>
#include <vector>

#include "graph/use_lists.h"
#include "ops/core/pointwise_program.h"

namespace weft {

/// The axes of a value that are not known to have size 1. Values that are connected and agree in this are
/// taken to have one shape. Fusing a smaller with a larger would compute it many times over.
using ShapeClass = uint32_t;
ShapeClass shape_class(const ValueType& type);

/// Edits a graph in place. Fused nodes are added at its end, and those that they replace stay until finish().
class ProgramMaker {
 public:
  explicit ProgramMaker(Graph& graph);

  const Graph& graph() const { return graph_; }
  const Node& node(NodeId id) const { return graph_.nodes[id]; }
  const ValueType& type(ValueId value) const { return graph_.values[value].type; }
  /// As they were at the start.
  const UseLists& uses() const { return uses_; }

  /// Whether the node could be a step, and is not one yet. `id` may be kNoNode.
  bool is_free(NodeId id) const {
    return id != kNoNode && static_cast<size_t>(id) < free_.size() && free_[id];
  }
  /// Whether it is free to be a step beside the maker of `value`, or its reader, which is `neighbour`.
  bool can_join(NodeId id, ValueId value, const Node& neighbour) const;
  /// Whether the operand of a step would be an input of its program: neither absent nor a literal.
  bool needs_port(ValueId operand) const;

  /// Replaces `members`, which are in running order, by `fused`, giving it their program as the attribute
  /// `name`, and the program's inputs after its own. But `given`, if that is a value, is the program's first
  /// input, and `fused` makes it itself. The program makes `results`, the first being the last member's.
  void fuse(Node fused, std::string_view name, std::span<const NodeId> members, ValueId given,
            std::span<const ValueId> results);
  /// The node is gone, and its name belongs to `fused`.
  void absorb(NodeId id, Node& fused);

  void finish();

 private:
  Graph& graph_;
  UseLists uses_;
  std::vector<bool> free_;
  bool changed_ = false;
};

/// Steps that are being gathered in running order, within the bounds of a program.
class StepGroup {
 public:
  /// `given` is as for ProgramMaker::fuse.
  explicit StepGroup(const ProgramMaker& maker, ValueId given = kNoValue);

  /// Returns false, and does nothing, if the program is full.
  bool add(NodeId id);

  std::span<const NodeId> members() const { return members_; }
  /// Those of its values that something outside it reads, the latest first.
  std::vector<ValueId> results() const;

 private:
  struct Held {
    ValueId value;
    int unread;  ///< Its uses outside the group; or, for an input, none.
    bool is_input;
  };

  const ProgramMaker* maker_;
  std::vector<NodeId> members_;
  std::vector<Held> ports_;
};

/// Whether any node has a loop, so that a pass has something to look at.
bool has_pointwise_nodes(const Graph& graph);

}  // namespace weft
