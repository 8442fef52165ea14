#pragma once

#include <vector>

#include "graph/graph.h"

namespace weft {

/// Who reads each value of a graph.
class UseLists {
 public:
  struct Use {
    NodeId node;  ///< kNoNode for a graph output.
    int slot;     ///< The index of the input or graph output; or, complemented, of the fed attribute.
  };

  explicit UseLists(const Graph& graph);

  void add(ValueId value, Use use);
  void add_operands(NodeId id, const Node& node);
  /// Counts one use less, and returns how many are left. The list keeps it: its node is marked as removed.
  int drop_one(ValueId value) { return --lists_[value].count; }

  int count(ValueId value) const { return list_of(value).count; }
  bool is_graph_output(ValueId value) const { return list_of(value).graph_outputs > 0; }

  template <class Visit>
  void for_each(ValueId value, const Visit& visit) const {
    walk(list_of(value), visit);
  }

  /// Empties the value's list, and then shows what it held to `visit`, which may add uses.
  template <class Visit>
  void take_each(ValueId value, const Visit& visit) {
    if (static_cast<size_t>(value) < lists_.size()) walk(std::exchange(lists_[value], {}), visit);
  }

 private:
  static constexpr int kEnd = -1;

  // All lists lie within links_. An allocation for each would be most of the cost of a pass.
  struct Link {
    Use use;
    int next = kEnd;
  };
  struct List {
    int first = kEnd;
    int last = kEnd;
    int count = 0;
    int graph_outputs = 0;
  };

  List list_of(ValueId value) const {
    return static_cast<size_t>(value) < lists_.size() ? lists_[value] : List{};
  }

  template <class Visit>
  void walk(List list, const Visit& visit) const {
    for (int at = list.first; at != kEnd; at = links_[at].next) visit(Use{links_[at].use});
  }

  std::vector<List> lists_;
  std::vector<Link> links_;
};

}  // namespace weft
