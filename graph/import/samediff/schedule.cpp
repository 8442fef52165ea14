#include "graph/import/samediff/schedule.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "graph/import/samediff/lowering.h"
#include "graph/limit_checks.h"

namespace weft::samediff {
namespace {

bool only_forwards(const Op& op) {
  return op.role == Role::kLoopCondition || (op.is("identity") && op.inputs.size() == 1);
}

// The value behind any identities. Its producers must have been scheduled, so that they form no cycle.
int origin(const FlatGraph& graph, int variable) {
  while (only_forwards(graph.producer(variable))) variable = graph.producer(variable).inputs[0];
  return variable;
}

bool is_back_edge(const FlatGraph& graph, const Op& reader, int variable) {
  return reader.role == Role::kMerge && graph.producer(variable).role == Role::kNextIteration;
}

std::string frame_name(const Op& enter) {
  const Property* name = enter.property("frameName");
  require(name != nullptr || !enter.ints.empty(), describe(enter), " does not name its loop");
  return name != nullptr ? std::string(name->text) : str(enter.ints[0]);
}

// Places ops as their inputs become ready. Merges and exits wait until nothing else can go on, innermost
// first, so that all those of one conditional or loop are ready together.
class Scheduler {
 public:
  Scheduler(const FlatGraph& graph, const Limits& limits)
      : graph_(graph),
        limits_(limits),
        readers_(graph.ops.size()),
        waiting_(graph.ops.size(), -1),
        loops_(1) {
    schedule_.entries.resize(graph.ops.size());
    schedule_.frames.resize(1);
  }

  Schedule run(const std::vector<int>& results) && {
    find_needed(results);
    for (int op = 0; op < std::ssize(waiting_); ++op) {
      if (waiting_[op] == 0) ready_.push_back(op);
    }
    while (!ready_.empty() || !parked_.empty()) {
      if (ready_.empty()) {
        release_group();
        continue;
      }
      const int op = ready_.front();
      ready_.pop_front();
      with_context([&] { return describe(graph_.ops[op]); }, [&] { visit(op); });
    }
    for (size_t op = 0; op < waiting_.size(); ++op) {
      if (waiting_[op] >= 0 && entry(op).position < 0)
        fail(describe(graph_.ops[op]), " lies on or after a cycle that is not a loop");
    }
    return std::move(schedule_);
  }

 private:
  struct Loop {
    int missing_enters = 0;
    std::vector<int> enters;
    Place outside;
  };
  struct GroupKey {
    int minus_depth;
    int64_t minus_outcomes;
    int predicate;
    int loop;
    int frame;
    Guard guard;

    auto operator<=>(const GroupKey&) const = default;
  };

  Schedule::Entry& entry(size_t op) { return schedule_.entries[op]; }
  Place place(int variable) const { return place_of(graph_, schedule_, variable); }

  int frame_of(const Op& enter) {
    const auto [found, is_new] = frame_by_name_.emplace(frame_name(enter), static_cast<int>(loops_.size()));
    if (is_new) {
      loops_.emplace_back();
      schedule_.frames.emplace_back();
    }
    return found->second;
  }

  void find_needed(std::vector<int> pending) {
    while (!pending.empty()) {
      const int index = graph_.variables[pending.back()].producer;
      pending.pop_back();
      if (waiting_[index] >= 0) continue;
      waiting_[index] = 0;
      const Op& op = graph_.ops[index];
      if (op.role == Role::kEnter) {
        const int frame = frame_of(op);
        ++loops_[frame].missing_enters;
      }
      for (const auto* variables : {&op.inputs, &op.dependencies}) {
        for (const int variable : *variables) {
          pending.push_back(variable);
          if (variables == &op.inputs && is_back_edge(graph_, op, variable)) continue;
          readers_[graph_.variables[variable].producer].push_back(index);
          ++waiting_[index];
        }
      }
    }
  }

  bool encloses(int outer, int inner) const {
    while (schedule_.frames[inner].depth > schedule_.frames[outer].depth)
      inner = schedule_.frames[inner].parent;
    return inner == outer;
  }

  // Where both are live.
  void narrow(Place& place, const Place& other) const {
    if (encloses(place.frame, other.frame)) place.frame = other.frame;
    require(encloses(other.frame, place.frame), "it reads values of two different loops");
    place.guard = both(place.guard, other.guard);
    const int64_t nesting = std::ssize(place.guard) + schedule_.frames[place.frame].depth;
    check_nesting(nesting, limits_);
  }

  void visit(int index) {
    const Op& op = graph_.ops[index];
    Place& here = entry(index).place;
    for (const int variable : op.dependencies) narrow(here, place(variable));
    entry(index).vouches = vouches(op);
    if (op.role == Role::kMerge) {
      visit_merge(index);
      return;
    }
    for (const int variable : op.inputs) narrow(here, place(variable));
    if (op.role == Role::kExit) {
      visit_exit(index);
    } else if (op.role == Role::kEnter) {
      enter_loop(index);
    } else {
      finish(index);
    }
  }

  bool vouches(const Op& op) {
    const auto any_vouches = [&](const std::vector<int>& variables) {
      return std::any_of(variables.begin(), variables.end(),
                         [&](int v) { return entry(graph_.variables[v].producer).vouches; });
    };
    const bool is_bool = find_dtype(graph_.variables[op.outputs[0]].type) == DType::kBool;
    const bool relays = op.is("noop") || (is_bool && (op.is("identity") || op.role == Role::kMerge));
    return op.is("Assert") || (relays && (any_vouches(op.inputs) || any_vouches(op.dependencies)));
  }

  // Constants enter an inner loop straight from the top, so only all the enters together tell where it lies.
  void enter_loop(int index) {
    const int frame = frame_of(graph_.ops[index]);
    Loop& loop = loops_[frame];
    narrow(loop.outside, entry(index).place);
    loop.enters.push_back(index);
    if (--loop.missing_enters > 0) return;
    schedule_.frames[frame].parent = loop.outside.frame;
    schedule_.frames[frame].depth = schedule_.frames[loop.outside.frame].depth + 1;
    for (const int enter : loop.enters) {
      entry(enter).place = {frame, loop.outside.guard};
      finish(enter);
    }
  }

  void visit_merge(int index) {
    const Op& op = graph_.ops[index];
    Place& here = entry(index).place;
    if (is_back_edge(graph_, op, op.inputs[0]) || is_back_edge(graph_, op, op.inputs[1])) {
      narrow(here, place(merge_input(graph_, op, Role::kEnter)));
      schedule_.frames[here.frame].merges.push_back(index);
      finish(index);
      return;
    }
    Place first = place(op.inputs[0]);
    Place second = place(op.inputs[1]);
    const auto decisive = std::find_if(first.guard.begin(), first.guard.end(), [&](Outcome outcome) {
      return std::erase(second.guard, Outcome{outcome.predicate, !outcome.holds}) > 0;
    });
    require(
        decisive != first.guard.end(), ErrorCode::kUnsupported,
        "its result is ambiguous, because both of its inputs can be live at once. Early versions of SameDiff "
        "did not save the control dependencies that decide this: make the file again with a later "
        "Deeplearning4j, or use --fetch for values that do not depend on this node");
    const int predicate = decisive->predicate;
    first.guard.erase(decisive);
    narrow(here, first);
    narrow(here, second);
    park(index, predicate, kTopFrame);
  }

  void visit_exit(int index) {
    const int frame = entry(index).place.frame;
    const Op& source = graph_.producer(origin(graph_, graph_.ops[index].inputs[0]));
    require(frame != kTopFrame && source.role == Role::kSwitch, "expected it to follow the switch of a loop");
    entry(index).place = loops_[frame].outside;
    park(index, origin(graph_, source.inputs[1]), frame);
  }

  void park(int index, int predicate, int loop) {
    const Place& here = entry(index).place;
    parked_[{-schedule_.frames[here.frame].depth, -std::ssize(here.guard), predicate, loop, here.frame,
             here.guard}]
        .push_back(index);
  }

  void release_group() {
    auto parked = parked_.extract(parked_.begin());
    for (const int index : parked.mapped()) {
      entry(index).group = static_cast<int>(schedule_.groups.size());
      finish(index);
    }
    schedule_.groups.push_back({std::move(parked.mapped()), parked.key().predicate, parked.key().loop});
  }

  void finish(int index) {
    entry(index).position = placed_++;
    for (const int reader : readers_[index]) {
      if (--waiting_[reader] == 0) ready_.push_back(reader);
    }
  }

  const FlatGraph& graph_;
  const Limits& limits_;
  Schedule schedule_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> waiting_;  // How many of an op's inputs are not placed yet; -1 if it is not needed.
  std::deque<int> ready_;
  std::map<GroupKey, std::vector<int>> parked_;
  std::vector<Loop> loops_;  // For each frame.
  std::map<std::string, int> frame_by_name_;
  int placed_ = 0;
};

void append_group_operands(const FlatGraph& graph, const Schedule& schedule, const Group& group,
                           std::vector<int>& operands) {
  operands.push_back(group.predicate);
  for (const int member : group.ops) operands.push_back(graph.ops[member].outputs[0]);
  for (const int merge : schedule.frames[group.loop].merges) operands.push_back(graph.ops[merge].outputs[0]);
}

}  // namespace

Schedule make_schedule(const FlatGraph& graph, const std::vector<int>& results, const Limits& limits) {
  return Scheduler(graph, limits).run(results);
}

Place place_of(const FlatGraph& graph, const Schedule& schedule, int variable) {
  Place place = schedule.entries[graph.variables[variable].producer].place;
  const Op& op = graph.producer(variable);
  if (op.role == Role::kSwitch)
    place.guard = both(place.guard, {{origin(graph, op.inputs[1]), variable != op.outputs[0]}});
  return place;
}

Guard both(const Guard& a, const Guard& b) {
  Guard guard;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(guard));
  return guard;
}

int merge_input(const FlatGraph& graph, const Op& merge, Role role) {
  for (const int input : merge.inputs) {
    if (graph.producer(input).role == role) return input;
  }
  fail("expected the merge of a loop to join an enter and a next_iteration");
}

std::vector<int> ops_behind(const FlatGraph& graph, const Schedule& schedule, std::vector<int> targets,
                            FunctionRef<bool(int)> available) {
  std::map<int, int> by_position;
  std::set<int> groups;
  while (!targets.empty()) {
    const int variable = targets.back();
    targets.pop_back();
    const int index = graph.variables[variable].producer;
    const Schedule::Entry& entry = schedule.entries[index];
    if (available(variable) || !by_position.emplace(entry.position, index).second) continue;
    const Op& op = graph.ops[index];
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (reads_input(op, i)) targets.push_back(op.inputs[i]);
    }
    for (const int dependency : op.dependencies) {
      if (schedule.entries[graph.variables[dependency].producer].vouches && op.role == Role::kComputed)
        targets.push_back(dependency);
    }
    if (entry.group != kNoGroup && groups.insert(entry.group).second)
      append_group_operands(graph, schedule, schedule.groups[entry.group], targets);
  }
  std::vector<int> ops;
  ops.reserve(by_position.size());
  for (const auto& [position, index] : by_position) ops.push_back(index);
  return ops;
}

}  // namespace weft::samediff
