// The tables of `treeEnsemble`, as its kernels on both devices read them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "ops/core/kernel_context.h"

namespace weft {

enum TreeInput : uint8_t { kRows, kSplits, kThresholds, kLeaves, kLeafValues, kTrees };

enum class Aggregate : uint8_t { kSum, kMin, kMax };

inline Aggregate aggregate_of(const Attributes& attrs) {
  const std::string_view name = attrs.get_string("aggregate");
  return name == "sum" ? Aggregate::kSum : name == "min" ? Aggregate::kMin : Aggregate::kMax;
}

/// The score of no trees.
template <class T>
WEFT_HOST_DEVICE T first_score(Aggregate aggregate) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  return aggregate == Aggregate::kSum ? 0 : aggregate == Aggregate::kMin ? kInfinity : -kInfinity;
}

template <class T>
WEFT_HOST_DEVICE T next_score(Aggregate aggregate, T score, T leaf) {
  return aggregate == Aggregate::kSum   ? score + leaf
         : aggregate == Aggregate::kMin ? std::min(score, leaf)
                                        : std::max(score, leaf);
}

struct TreeSplit {
  uint32_t feature;
  uint32_t child;
};

struct TreeRoot {
  uint32_t node;
  uint32_t first_column;
};

template <class T>
struct Forest {
  explicit Forest(const KernelContext& c)
      : x(c.input(kRows).data<T>()),
        splits(c.input(kSplits).data<TreeSplit>()),
        thresholds(c.input(kThresholds).data<T>()),
        leaves(c.input(kLeaves).data<uint32_t>()),
        values(c.input(kLeafValues).data<T>()),
        trees(c.input(kTrees).data<TreeRoot>()),
        y(c.output().data<T>()),
        features(c.input(kRows).dim(1)),
        node_count(c.input(kThresholds).size()),
        leaf_count(c.input(kLeafValues).dim(0)),
        width(c.input(kLeafValues).dim(1)),
        tree_count(c.input(kTrees).dim(0)),
        columns(c.output().dim(1)) {}

  const T* x;
  const TreeSplit* splits;
  const T* thresholds;
  const uint32_t* leaves;
  const T* values;
  const TreeRoot* trees;
  T* y;
  int64_t features;
  int64_t node_count;
  int64_t leaf_count;
  int64_t width;  ///< Of a leaf.
  int64_t tree_count;
  int64_t columns;
};

enum class TreeFault : uint8_t { kNode, kColumn, kFeature, kLeaf, kCycle };

inline std::string describe_tree_fault(TreeFault fault, int64_t index, int64_t count) {
  if (fault == TreeFault::kCycle) return "a tree has a cycle; expected every walk to end at a leaf";
  constexpr std::string_view kTables[] = {"node", "column", "feature", "leaf"};
  return str("a tree reads ", kTables[static_cast<int>(fault)], ' ', static_cast<int32_t>(index),
             "; expected an index below ", count);
}

}  // namespace weft
