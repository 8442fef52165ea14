#include "graph/import/onnx/order.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"

namespace weft::onnx {
namespace {

class Sorter {
 public:
  explicit Sorter(const GraphProto& graph) : nodes_(graph.nodes), marks_(nodes_.size(), Mark::kUnneeded) {
    producers_.reserve(nodes_.size());
    for (size_t node = 0; node < nodes_.size(); ++node) {
      for (const std::string_view name : nodes_[node].outputs) {
        if (!name.empty()) define(name, node);
      }
    }
  }

  void mark_needed(const Names& wanted) {
    std::vector<size_t> pending;
    const auto need = [&](std::string_view name) {
      const auto producer = producers_.find(name);
      if (producer == producers_.end() || marks_[producer->second] != Mark::kUnneeded) return;
      marks_[producer->second] = Mark::kWaiting;
      pending.push_back(producer->second);
    };
    std::for_each(wanted.begin(), wanted.end(), need);
    while (!pending.empty()) {
      const size_t node = pending.back();
      pending.pop_back();
      for_each_name_read(nodes_[node], need);
    }
  }

  std::vector<const NodeProto*> sorted() {
    std::vector<const NodeProto*> order;
    for (size_t node = nodes_.size(); node-- > 0;) stack_.push_back(node);
    while (!stack_.empty()) {
      const size_t node = stack_.back();
      if (marks_[node] == Mark::kWaiting) {
        open(node);
        continue;
      }
      if (marks_[node] == Mark::kOpen) {
        order.push_back(&nodes_[node]);
        path_.pop_back();
      }
      marks_[node] = Mark::kDone;
      stack_.pop_back();
    }
    return order;
  }

 private:
  enum class Mark : uint8_t { kUnneeded, kWaiting, kOpen, kDone };

  void define(std::string_view name, size_t node) {
    const auto [entry, added] = producers_.emplace(name, node);
    if (added) return;
    fail(ErrorCode::kInvalidModel, "the value ", quote(name), " is defined twice: by the nodes ",
         quote(label_of(nodes_[entry->second])), " and ", quote(label_of(nodes_[node])));
  }

  void open(size_t node) {
    marks_[node] = Mark::kOpen;
    path_.push_back(node);
    for_each_name_read(nodes_[node], [&](std::string_view name) {
      const auto producer = producers_.find(name);
      if (producer == producers_.end()) return;
      if (marks_[producer->second] == Mark::kOpen) fail_for_cycle(producer->second);
      if (marks_[producer->second] == Mark::kWaiting) stack_.push_back(producer->second);
    });
  }

  [[noreturn]] void fail_for_cycle(size_t first) const {
    Names labels;
    for (auto node = std::find(path_.begin(), path_.end(), first); node != path_.end(); ++node) {
      labels.push_back(label_of(nodes_[*node]));
    }
    fail(ErrorCode::kInvalidModel, "the graph has a cycle through the nodes ", quote_all(labels));
  }

  const std::vector<NodeProto>& nodes_;
  std::vector<Mark> marks_;
  std::unordered_map<std::string_view, size_t> producers_;
  std::vector<size_t> stack_;
  std::vector<size_t> path_;  // The open nodes, each of which reads the next.
};

}  // namespace

std::vector<const NodeProto*> needed_nodes(const GraphProto& graph, const Names& wanted) {
  Sorter sorter(graph);
  sorter.mark_needed(wanted);
  return sorter.sorted();
}

}  // namespace weft::onnx
