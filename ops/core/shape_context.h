#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/core/attribute.h"
#include "ops/core/symbolic/value_type.h"

namespace weft {

struct OpDef;

/// The types of a subgraph's inputs and outputs.
struct Signature {
  std::vector<ValueType> inputs;
  std::vector<ValueType> outputs;
};

/// What a shape function sees. It checks the inputs' shapes and the attributes, failing with a message, and
/// sets the outputs' shapes; dtypes are already checked and set. It runs again with all sizes known before
/// any kernel does, so the kernel may rely on its checks. Reading what is not yet known throws NotYetKnown,
/// which is harmless.
class ShapeContext {
 public:
  /// Absent inputs are null.
  ShapeContext(const OpDef& op, const Attributes& attrs, std::span<const ValueType* const> inputs,
               std::span<ValueType> outputs)
      : op_(op), attrs_(attrs), inputs_(inputs), outputs_(outputs) {}

  /// The same node with other inputs.
  ShapeContext with(std::span<const ValueType* const> inputs) const {
    ShapeContext other = *this;
    other.inputs_ = inputs;
    return other;
  }

  const OpDef& op() const { return op_; }
  const Attributes& attrs() const { return attrs_; }

  std::span<const ValueType* const> inputs() const { return inputs_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int index) const { return index < input_count() && inputs_[index] != nullptr; }
  const ValueType& input(int index) const { return *inputs_[index]; }
  DType dtype(int index = 0) const { return input(index).dtype; }
  const Dims& shape(int index = 0) const { return input(index).shape(); }
  int rank(int index = 0) const { return shape(index).size(); }
  /// The shape of an input that must have this rank, or an error naming the input.
  Dims shape_of_rank(int index, int rank) const;
  /// The attribute `name` as an axis of input `index`.
  int axis(std::string_view name = "axis", int index = 0) const {
    return normalize_axis(attrs_.get_int(name), rank(index));
  }
  /// An int or a list of ints. If it is fed, as much as is known of it: a shape function that can work on
  /// Dims keeps the rank and the named sizes of a computed shape.
  std::vector<Dim> symbolic_ints(std::string_view name) const;

  std::span<ValueType> outputs() const { return outputs_; }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  ValueType& output(int index = 0) const { return outputs_[index]; }
  /// Does nothing for an optional output that the node leaves out.
  void set_shape(int index, const Dims& dims) const;

  const Signature& subgraph(int index) const { return subgraphs_[index]; }

  void set_subgraphs(std::span<const Signature> subgraphs) { subgraphs_ = subgraphs; }
  /// The types of the values behind fed attributes, in the order of attrs(); null for the others.
  void set_fed_types(std::span<const ValueType* const> types) { fed_types_ = types; }

 private:
  const OpDef& op_;
  const Attributes& attrs_;
  std::span<const ValueType* const> inputs_;
  std::span<ValueType> outputs_;
  std::span<const Signature> subgraphs_;
  std::span<const ValueType* const> fed_types_;
};

/// The shape function of an op whose output is shaped like its first input.
Dims same_shape(ShapeContext& c);
/// The shape function of an op that broadcasts all its inputs.
Dims broadcast_shape(ShapeContext& c);

}  // namespace weft
