// A SameDiff file as plain structures, with its references resolved to indices. Text and array bytes are
// views of the file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/import/samediff/array.h"
#include "graph/limits.h"

namespace weft::samediff {

struct Definition;

/// The file's OpType. All but the last two are families of "legacy" ops, which go by number.
enum class Family : int8_t {
  kTransformFloat,
  kTransformSame,
  kTransformBool,
  kTransformStrict,
  kTransformAny,
  kReduceFloat,
  kReduceSame,
  kReduceLong,
  kReduceBool,
  kIndexReduce,
  kScalar,
  kScalarBool,
  kBroadcast,
  kBroadcastBool,
  kPairwise,
  kPairwiseBool,
  kReducePairs,
  kSummaryStats,
  kRandom = 20,
  kCustom,
  kLogic = 119,
};

/// An op's part in the flow of values. Constants and placeholders are given an op each, so that every
/// variable has a producer.
enum class Role : uint8_t {
  kComputed,
  kConstant,
  kPlaceholder,
  kSwitch,
  kMerge,
  kEnter,
  kExit,
  kNextIteration,
  kLoopCondition
};

struct Property {
  std::string_view name;
  Ints numbers;  ///< Its ints, longs and bools.
  std::string_view text;
};

struct Op {
  /// Null if there is none.
  const Property* property(std::string_view property_name) const;
  bool is(std::string_view kind) const { return family == Family::kCustom && op_name == kind; }

  std::string_view name;
  std::string_view op_name;
  Family family = Family::kLogic;
  int64_t number = 0;
  Role role = Role::kComputed;
  const Definition* definition = nullptr;  ///< How to lower it, if that is known.

  // Indices of variables.
  std::vector<int> inputs;
  std::vector<int> outputs;       ///< At least one.
  std::vector<int> dependencies;  ///< What must be live, and done, before it runs.

  // The arguments that SameDiff calls I, T and B, and the rest.
  Ints ints;
  Floats reals;
  Ints flags;
  Ints dimensions;
  std::optional<Array> scalar;
  std::vector<Property> properties;
};

struct Variable {
  std::string_view name;
  int64_t type = 0;  ///< See dtype_of.
  bool trainable = false;
  std::optional<Ints> declared_shape;
  std::optional<Array> array;
  int producer = -1;
};

struct FlatGraph {
  const Op& producer(int variable) const { return ops[variables[variable].producer]; }

  std::vector<Variable> variables;
  std::vector<Op> ops;
  std::unordered_map<std::string_view, int> variable_by_name;
  std::vector<int> losses;
  std::string_view training_config;
};

/// Verifies and reads a file, which must be aligned and must outlive the result.
FlatGraph read_flat_graph(std::string_view file, const Limits& limits);

/// "'conv2d'", or "'foo' (type 3, number 99)".
std::string kind_of(const Op& op);
/// "node 'name' (op)", or "variable 'name'".
std::string describe(const Op& op);

}  // namespace weft::samediff
