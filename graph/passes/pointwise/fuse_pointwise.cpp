// Each node gets a level, which rises along every edge that cannot be fused. No path between two nodes of one
// level leaves it, so fusing within levels makes no cycle.
#include <algorithm>
#include <numeric>

#include "graph/passes/pointwise/passes.h"
#include "graph/passes/pointwise/program_maker.h"
#include "ops/core/registry.h"

namespace weft {
namespace {

class Grouper {
 public:
  explicit Grouper(ProgramMaker& maker)
      : maker_(maker),
        count_(static_cast<NodeId>(maker.graph().nodes.size())),
        levels_(count_),
        leaders_(count_) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  void fuse_all() {
    for (NodeId id = 0; id < count_; ++id) rise(id);
    for (NodeId id = count_ - 1; id >= 0; --id) sink(id);
    for (ValueId value = 0; value < std::ssize(maker_.graph().values); ++value) connect_through(value);
    std::vector<NodeId> order;
    for (NodeId id = 0; id < count_; ++id) {
      if (maker_.is_free(id)) order.push_back(id);
      leaders_[id] = leader_of(id);
    }
    std::ranges::stable_sort(order, {}, [&](NodeId id) { return leaders_[id]; });
    // A group that is too large for one program is cut into consecutive ones.
    for (auto next = order.begin(); next != order.end();) {
      StepGroup group(maker_);
      for (const NodeId leader = leaders_[*next];
           next != order.end() && leaders_[*next] == leader && group.add(*next);)
        ++next;
      if (group.members().size() > 1) fuse(group);
    }
  }

 private:
  NodeId producer_of(ValueId value) const { return maker_.graph().values[value].producer; }

  bool is_fusable_edge(ValueId value, NodeId reader) const {
    return maker_.is_free(producer_of(value)) &&
           maker_.can_join(reader, value, maker_.node(producer_of(value)));
  }

  void rise(NodeId id) {
    for_each_operand(maker_.node(id), [&](ValueId operand) {
      if (producer_of(operand) != kNoNode)
        levels_[id] =
            std::max(levels_[id], levels_[producer_of(operand)] + (is_fusable_edge(operand, id) ? 0 : 1));
    });
  }

  /// A node whose readers are all in one later level goes there, so that its result is never stored.
  void sink(NodeId id) {
    if (!maker_.is_free(id)) return;
    const ValueId result = maker_.node(id).output();
    constexpr int kNone = -1;
    constexpr int kSeveral = -2;
    int level = kNone;
    maker_.uses().for_each(result, [&](UseLists::Use use) {
      const bool agrees = is_fusable_edge(result, use.node) && (level == kNone || level == levels_[use.node]);
      level = agrees ? levels_[use.node] : kSeveral;
    });
    levels_[id] = std::max(levels_[id], level);
  }

  NodeId leader_of(NodeId id) {
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }

  /// Joins the maker and the readers of a value that have its shape, level by level.
  void connect_through(ValueId value) {
    if (!maker_.needs_port(value)) return;
    touching_.clear();
    if (maker_.is_free(producer_of(value))) touching_.push_back(producer_of(value));
    maker_.uses().for_each(value, [&](UseLists::Use use) {
      if (maker_.is_free(use.node) && maker_.can_join(use.node, value, maker_.node(use.node)))
        touching_.push_back(use.node);
    });
    const auto place_of = [&](NodeId id) { return std::pair(levels_[id], maker_.node(id).on_cpu()); };
    std::ranges::sort(touching_, {}, place_of);
    for (size_t i = 1; i < touching_.size(); ++i) {
      if (place_of(touching_[i - 1]) == place_of(touching_[i]))
        leaders_[leader_of(touching_[i])] = leader_of(touching_[i - 1]);
    }
  }

  void fuse(const StepGroup& group) {
    const Node& last = maker_.node(group.members().back());
    const std::vector<ValueId> results = group.results();
    maker_.fuse({.op = &pointwise_, .name = last.name, .outputs = results, .device = last.device}, "program",
                group.members(), kNoValue, results);
  }

  ProgramMaker& maker_;
  const OpDef& pointwise_ = get_op("pointwise");
  NodeId count_;
  std::vector<int> levels_;
  std::vector<NodeId> leaders_;
  std::vector<NodeId> touching_;
};

}  // namespace

void fuse_pointwise(Graph& graph, const PassOptions& options) {
  if (!options.fuse_pointwise || !has_pointwise_nodes(graph)) return;
  ProgramMaker maker(graph);
  Grouper(maker).fuse_all();
  maker.finish();
}

}  // namespace weft
