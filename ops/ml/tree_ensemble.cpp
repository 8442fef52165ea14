// A walk down a tree waits for memory at each step, and its turns cannot be foreseen. So several walks
// advance together, without branches: those of several rows through one tree, or of one row through several
// trees.
#include <algorithm>
#include <array>

#include "ops/core/loops/checkpoint.h"
#include "ops/core/op.h"
#include "ops/ml/tree_ensemble.h"

namespace weft {
namespace {

constexpr int kWalks = 8;
constexpr int64_t kUsualDepth = 16;
constexpr int64_t kRowsPerTask = 256;

Dims ensemble_shape(ShapeContext& c) {
  const Dim nodes = c.shape_of_rank(kThresholds, 1)[0];
  unify(c.shape_of_rank(kSplits, 2), Dims{nodes, 2}, "the shape of the splits");
  unify(c.shape_of_rank(kLeaves, 1), Dims{nodes}, "the shape of the leaves");
  unify(c.shape_of_rank(kTrees, 2), Dims{c.shape_of_rank(kTrees, 2)[0], 2}, "the shape of the trees");
  c.shape_of_rank(kLeafValues, 2);
  const int64_t columns = c.attrs().get_int("columns");
  require(columns >= 0, "columns is ", columns, "; expected a size");
  return {c.shape_of_rank(kRows, 2)[0], columns};
}

template <class T, Aggregate kAggregate>
class Ensemble {
 public:
  explicit Ensemble(const KernelContext& c) : f_(c) {
    for (const TreeRoot& tree : std::span(f_.trees, f_.tree_count)) {
      if (tree.node >= f_.node_count) fail_for(TreeFault::kNode, tree.node, f_.node_count);
      if (tree.first_column + f_.width > f_.columns)
        fail_for(TreeFault::kColumn, tree.first_column + f_.width - 1, f_.columns);
    }
  }

  /// Either way, a row takes the trees in their order.
  void score(int64_t begin, int64_t end) const {
    std::fill(f_.y + begin * f_.columns, f_.y + end * f_.columns, first_score<T>(kAggregate));
    const int64_t grouped_end = begin + (end - begin) / kWalks * kWalks;
    for (int64_t tree = 0; tree < f_.tree_count && begin < grouped_end; ++tree) {
      for (int64_t row = begin; row < grouped_end; row += kWalks) walk<true>(row, tree, kWalks);
      checkpoint(kUsualDepth * (grouped_end - begin));
    }
    for (int64_t row = grouped_end; row < end; ++row) {
      for (int64_t tree = 0; tree < f_.tree_count; tree += kWalks)
        walk<false>(row, tree, std::min<int64_t>(kWalks, f_.tree_count - tree));
    }
  }

 private:
  [[noreturn]] static void fail_for(TreeFault fault, int64_t index = 0, int64_t count = 0) {
    fail(describe_tree_fault(fault, index, count));
  }

  uint32_t next(uint32_t node, const T* row) const {
    const TreeSplit& split = f_.splits[node];
    if (split.feature >= f_.features) fail_for(TreeFault::kFeature, split.feature, f_.features);
    const uint32_t child = split.child + (row[split.feature] <= f_.thresholds[node] ? 1 : 0);
    if (child >= f_.node_count) fail_for(TreeFault::kNode, child, f_.node_count);
    return child;
  }

  template <bool kAcrossRows>
  void walk(int64_t row, int64_t tree, int64_t count) const {
    std::array<uint32_t, kWalks> nodes{};
    std::array<const T*, kWalks> rows{};
    for (int i = 0; i < kWalks; ++i) {
      nodes[i] = f_.trees[kAcrossRows ? tree : tree + std::min<int64_t>(i, count - 1)].node;
      rows[i] = f_.x + (kAcrossRows ? row + i : row) * f_.features;
    }
    for (int64_t steps = 0, moved = 1; moved != 0; ++steps) {
      if (steps > kUsualDepth * kUsualDepth) check_long_walk(steps);
      moved = 0;
#pragma GCC unroll 8
      for (int i = 0; i < kWalks; ++i) {
        const uint32_t child = next(nodes[i], rows[i]);
        moved |= child ^ nodes[i];
        nodes[i] = child;
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kWalks; ++i) {
      if (i < count)
        add_leaf(f_.leaves[nodes[i]], kAcrossRows ? row + i : row, kAcrossRows ? tree : tree + i);
    }
  }

  [[gnu::noinline]] void check_long_walk(int64_t steps) const {
    if (steps > f_.node_count) fail_for(TreeFault::kCycle);
    checkpoint(kWalks);
  }

  void add_leaf(uint32_t leaf, int64_t row, int64_t tree) const {
    if (leaf >= f_.leaf_count) fail_for(TreeFault::kLeaf, leaf, f_.leaf_count);
    const T* values = f_.values + leaf * f_.width;
    T* y = f_.y + row * f_.columns + f_.trees[tree].first_column;
    for (int64_t i = 0; i < f_.width; ++i) y[i] = next_score(kAggregate, y[i], values[i]);
  }

  Forest<T> f_;
};

template <class T, Aggregate kAggregate>
void score_rows(KernelContext& c) {
  const Ensemble<T, kAggregate> ensemble(c);
  const int64_t rows = c.output().dim(0);
  c.parallel_for(ceil_div(rows, kRowsPerTask), [&](int64_t task, int /*worker*/) {
    ensemble.score(task * kRowsPerTask, std::min(rows, (task + 1) * kRowsPerTask));
  });
}

template <class T>
void run_ensemble(KernelContext& c) {
  const Aggregate aggregate = aggregate_of(c.attrs());
  if (aggregate == Aggregate::kSum) return score_rows<T, Aggregate::kSum>(c);
  aggregate == Aggregate::kMin ? score_rows<T, Aggregate::kMin>(c) : score_rows<T, Aggregate::kMax>(c);
}

}  // namespace

WEFT_DECLARE_OP(treeEnsemble) {
  op.doc(
        "Scores each row of `x` by decision trees. Node i has splits[i] = (feature, child), and leads to "
        "child + 1 if x[feature] <= thresholds[i], and else to child. A node that leads to itself is the "
        "leaf values[leaves[i]]. Tree t has trees[t] = (root, column), and its leaf goes into the `columns` "
        "of y from that one on, by `aggregate`.")
      .types(kT, kRealTypes)
      .input("x", kT)
      .input("splits", DType::kInt32)
      .input("thresholds", kT)
      .input("leaves", DType::kInt32)
      .input("values", kT)
      .input("trees", DType::kInt32)
      .output("y", kT)
      .attr("columns", 1)
      .choice_attr("aggregate", {"sum", "min", "max"})
      .shape(ensemble_shape)
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), run_ensemble, (c), WEFT_REAL_TYPES); });
}

}  // namespace weft
