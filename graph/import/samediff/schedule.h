// Finds the conditionals and loops in a dataflow graph.
//
// In the file, a `switch` kills one of its results, death spreads to whatever reads a dead value, and `merge`
// passes on the survivor. So each value is live under a *guard*: some predicates, each with the outcome it
// must have. A merge of values whose guards disagree on a predicate is an `if` on that predicate. Loops are
// *frames*, which values cross into by `enter` and out of by `exit`.
#pragma once

#include <compare>
#include <vector>

#include "base/function_ref.h"
#include "graph/import/samediff/flat_graph.h"

namespace weft::samediff {

struct Outcome {
  int predicate;  ///< A variable.
  bool holds;

  auto operator<=>(const Outcome&) const = default;
};

/// Sorted.
using Guard = std::vector<Outcome>;

constexpr int kTopFrame = 0;
constexpr int kNoGroup = -1;

/// Where, and when, something is live.
struct Place {
  int frame = kTopFrame;
  Guard guard;
};

struct Frame {
  int parent = kTopFrame;
  int depth = 0;
  /// The merges that hold the loop's variables.
  std::vector<int> merges;
};

/// The merges that become one `if`, or the exits that become one `loop`.
struct Group {
  std::vector<int> ops;
  int predicate = 0;
  int loop = kTopFrame;  ///< The frame that the exits leave; kTopFrame for merges.
};

struct Schedule {
  struct Entry {
    /// In an order where an op follows what it reads, and a group all that any of its members reads.
    int position = -1;
    Place place;
    int group = kNoGroup;
    /// Whether its result stands for an `Assert` having passed.
    bool vouches = false;
  };

  /// For each op. Those that the results do not need keep no position.
  std::vector<Entry> entries;
  std::vector<Frame> frames;
  std::vector<Group> groups;
};

/// Fails if the ops behind `results` do not nest as conditionals and loops do.
Schedule make_schedule(const FlatGraph& graph, const std::vector<int>& results, const Limits& limits);

/// That of its producer, and for a result of a switch one outcome more.
Place place_of(const FlatGraph& graph, const Schedule& schedule, int variable);

/// The union of two guards.
Guard both(const Guard& a, const Guard& b);

/// Of a loop's merge: what comes in through `enter`, or back through `next_iteration`.
int merge_input(const FlatGraph& graph, const Op& merge, Role role);

/// The ops whose results are read in computing `targets`, in running order. The search stops at the variables
/// that are `available`.
std::vector<int> ops_behind(const FlatGraph& graph, const Schedule& schedule, std::vector<int> targets,
                            FunctionRef<bool(int)> available);

}  // namespace weft::samediff
