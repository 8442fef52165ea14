// A walk down a tree waits for memory at each step, and its turns cannot be foreseen. So several walks
// advance together, without branches: those of several rows through one tree, or of one row through several
// trees.
#include <algorithm>
#include <array>
#include <limits>

#include "ops/core/checkpoint.h"
#include "ops/core/op.h"

namespace weft {
namespace {

enum TreeInput : uint8_t { kRows, kSplits, kThresholds, kLeaves, kLeafValues, kTrees };
enum class Aggregate : uint8_t { kSum, kMin, kMax };

constexpr int kWalks = 8;
constexpr int64_t kUsualDepth = 16;
constexpr int64_t kRowsPerTask = 256;

struct TreeSplit {
  uint32_t feature;
  uint32_t child;
};

struct TreeRoot {
  uint32_t node;
  uint32_t first_column;
};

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
  explicit Ensemble(const KernelContext& c)
      : x_(c.input(kRows).data<T>()),
        splits_(c.input(kSplits).data<TreeSplit>()),
        thresholds_(c.input(kThresholds).data<T>()),
        leaves_(c.input(kLeaves).data<uint32_t>()),
        values_(c.input(kLeafValues).data<T>()),
        trees_(c.input(kTrees).data<TreeRoot>()),
        y_(c.output().data<T>()),
        features_(c.input(kRows).dim(1)),
        node_count_(c.input(kThresholds).size()),
        leaf_count_(c.input(kLeafValues).dim(0)),
        width_(c.input(kLeafValues).dim(1)),
        tree_count_(c.input(kTrees).dim(0)),
        columns_(c.output().dim(1)) {
    for (const TreeRoot& tree : std::span(trees_, tree_count_)) {
      if (tree.node >= node_count_) fail_for("node", tree.node, node_count_);
      if (tree.first_column + width_ > columns_) fail_for("column", tree.first_column + width_ - 1, columns_);
    }
  }

  /// Either way, a row takes the trees in their order.
  void score(int64_t begin, int64_t end) const {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    std::fill(y_ + begin * columns_, y_ + end * columns_,
              kAggregate == Aggregate::kSum   ? 0
              : kAggregate == Aggregate::kMin ? kInfinity
                                              : -kInfinity);
    const int64_t grouped_end = begin + (end - begin) / kWalks * kWalks;
    for (int64_t tree = 0; tree < tree_count_ && begin < grouped_end; ++tree) {
      for (int64_t row = begin; row < grouped_end; row += kWalks) walk<true>(row, tree, kWalks);
      checkpoint(kUsualDepth * (grouped_end - begin));
    }
    for (int64_t row = grouped_end; row < end; ++row) {
      for (int64_t tree = 0; tree < tree_count_; tree += kWalks)
        walk<false>(row, tree, std::min<int64_t>(kWalks, tree_count_ - tree));
    }
  }

 private:
  [[noreturn]] static void fail_for(std::string_view what, int64_t index, int64_t count) {
    fail("a tree reads ", what, ' ', static_cast<int32_t>(index), "; expected an index below ", count);
  }

  uint32_t next(uint32_t node, const T* row) const {
    const TreeSplit& split = splits_[node];
    if (split.feature >= features_) fail_for("feature", split.feature, features_);
    const uint32_t child = split.child + (row[split.feature] <= thresholds_[node] ? 1 : 0);
    if (child >= node_count_) fail_for("node", child, node_count_);
    return child;
  }

  template <bool kAcrossRows>
  void walk(int64_t row, int64_t tree, int64_t count) const {
    std::array<uint32_t, kWalks> nodes{};
    std::array<const T*, kWalks> rows{};
    for (int i = 0; i < kWalks; ++i) {
      nodes[i] = trees_[kAcrossRows ? tree : tree + std::min<int64_t>(i, count - 1)].node;
      rows[i] = x_ + (kAcrossRows ? row + i : row) * features_;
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
      if (i < count) add_leaf(leaves_[nodes[i]], kAcrossRows ? row + i : row, kAcrossRows ? tree : tree + i);
    }
  }

  [[gnu::noinline]] void check_long_walk(int64_t steps) const {
    require(steps <= node_count_, "a tree has a cycle; expected every walk to end at a leaf");
    checkpoint(kWalks);
  }

  void add_leaf(uint32_t leaf, int64_t row, int64_t tree) const {
    if (leaf >= leaf_count_) fail_for("leaf", leaf, leaf_count_);
    const T* values = values_ + leaf * width_;
    T* y = y_ + row * columns_ + trees_[tree].first_column;
    for (int64_t i = 0; i < width_; ++i) {
      y[i] = kAggregate == Aggregate::kSum   ? y[i] + values[i]
             : kAggregate == Aggregate::kMin ? std::min(y[i], values[i])
                                             : std::max(y[i], values[i]);
    }
  }

  const T* x_;
  const TreeSplit* splits_;
  const T* thresholds_;
  const uint32_t* leaves_;
  const T* values_;
  const TreeRoot* trees_;
  T* y_;
  int64_t features_;
  int64_t node_count_;
  int64_t leaf_count_;
  int64_t width_;
  int64_t tree_count_;
  int64_t columns_;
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
  const std::string_view aggregate = c.attrs().get_string("aggregate");
  if (aggregate == "sum") return score_rows<T, Aggregate::kSum>(c);
  aggregate == "min" ? score_rows<T, Aggregate::kMin>(c) : score_rows<T, Aggregate::kMax>(c);
}

}  // namespace

WEFT_DECLARE_OP(treeEnsemble) {
  op.doc(
        "Scores each row of `x` by decision trees. Node i has splits[i] = (feature, child), and leads to "
        "child + 1 "
        "if x[feature] <= thresholds[i], and else to child. A node that leads to itself is the leaf "
        "values[leaves[i]]. Tree t has trees[t] = (root, column), and its leaf goes into the `columns` of y "
        "from "
        "that one on, by `aggregate`.")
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
