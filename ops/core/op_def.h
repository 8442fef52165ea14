// What the registry knows of an op. Declarations fill it in through ops/core/op.h.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/core/attribute.h"
#include "ops/core/axes.h"
#include "ops/core/kernel_context.h"
#include "ops/core/loops/element_loop.h"
#include "ops/core/shape_context.h"

namespace weft {

/// Ports that name the same variable have the same dtype.
enum TypeVariable : uint8_t { kT, kU, kV, kW };
constexpr int kTypeVariableCount = 4;

/// How the dtype of an input is constrained, or that of an output is found.
struct TypeRule {
  enum class Kind : uint8_t { kVariable, kFixed, kRealOf, kComplexOf, kAttribute, kAnyValue };

  constexpr TypeRule(TypeVariable bound) : kind(Kind::kVariable), variable(bound) {}
  constexpr TypeRule(DType fixed) : kind(Kind::kFixed), dtype(fixed) {}
  constexpr TypeRule(Kind rule, TypeVariable bound, std::string_view name = {})
      : kind(rule), variable(bound), attribute(name) {}

  Kind kind;
  TypeVariable variable = kT;
  DType dtype = DType::kUndefined;
  std::string_view attribute;
};

constexpr TypeRule real_of(TypeVariable variable) { return {TypeRule::Kind::kRealOf, variable}; }
constexpr TypeRule complex_of(TypeVariable variable) { return {TypeRule::Kind::kComplexOf, variable}; }
/// An output whose dtype is the attribute `name`, which must be among the types of `variable`. If the
/// attribute is optional and absent, the output has the dtype that the inputs gave `variable`.
constexpr TypeRule from_attr(std::string_view name, TypeVariable variable) {
  return {TypeRule::Kind::kAttribute, variable, name};
}
/// Any tensor, sequence or optional. The shape function checks such inputs, and sets such outputs' whole
/// type.
constexpr TypeRule kAnyValue = {TypeRule::Kind::kAnyValue, kT};

/// A named input or output.
struct Port {
  enum class Arity : uint8_t { kOne, kOptional, kVariadic };

  std::string name;
  TypeRule type;
  Arity arity = Arity::kOne;
  int minimum = 1;  ///< Of a variadic port.
};

struct AttrDef {
  std::string name;
  AttrType type;
  std::optional<Attribute> default_value;
  bool required = false;
  std::vector<std::string_view> choices;  ///< Of a string, if it is limited.
};

/// Where an output of a view op lies in its input.
struct View {
  Strides strides;
  int64_t offset = 0;  ///< In elements.
};

struct ViewRequest {
  const Attributes& attrs;
  const Shape& input_shape;
  const Strides& input_strides;
  const Shape& output_shape;
  int output_index;
  int output_count;
};

/// The attributes that hold a fused PointwiseProgram. See OpBuilder::epilogue and OpBuilder::prologue.
constexpr std::string_view kEpilogue = "epilogue";
constexpr std::string_view kPrologue = "prologue";

/// A call whose output the planner would like to have strides.
struct StridedOutput {
  const Attributes& attrs;
  std::span<const Tensor> inputs;
  const Tensor& output;
};

/// How an op's output continues its first input. See OpBuilder::grows.
struct Growth {
  int64_t (*axis)(const Attributes&) = nullptr;
  bool overwrites = false;  ///< It may also replace the input's last part.
};

struct OpDef {
  static constexpr int kNoInput = -1;
  static constexpr int kAnyInput = -2;

  std::string name;
  std::string doc;
  std::string_view family;  ///< The folder under ops/.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<AttrDef> attrs;
  std::array<TypeSet, kTypeVariableCount> types;
  int subgraph_count = 0;

  Dims (*single_shape)(ShapeContext&) = nullptr;
  void (*shapes)(ShapeContext&) = nullptr;
  double (*flops)(const ShapeContext&) = nullptr;
  std::optional<View> (*view)(const ViewRequest&) = nullptr;
  KernelDef cpu;
  /// For ops whose functions are shared, such as those of plug-ins.
  std::shared_ptr<const void> user_data;

  // Each is explained at its setter in OpBuilder.
  bool strided = false;
  bool widens_halves = false;
  bool dynamic = false;
  bool stateful = false;
  bool internal = false;
  bool reads_only_shape = false;
  int in_place_input = kNoInput;
  bool pointwise = false;
  ElementLoop (*element_loop)(const LoopRequest&) = nullptr;
  bool commutative = false;
  NamedAxes named_axes;
  AxisFlow (*axis_flow)(const ShapeContext&, int axis) = nullptr;
  bool joins = false;
  Growth growth;
  bool (*writes_strided)(const StridedOutput&) = nullptr;
  bool takes_epilogue = false;
  bool (*adds_residual)(const Attributes&) = nullptr;
  bool takes_prologue = false;

  /// Whether the kernel takes this input with any strides, as an epilogue does all of its own.
  bool reads_strided(size_t input) const { return strided || (takes_epilogue && input >= inputs.size()); }
  /// Where a node with an epilogue has its residual. The epilogue's operands follow.
  int residual_input() const { return static_cast<int>(inputs.size()); }

  /// The port of a node's input or output `index`: the last port takes all the rest if it is variadic.
  const Port& input_port(size_t index) const { return index < inputs.size() ? inputs[index] : inputs.back(); }
  const Port& output_port(size_t index) const {
    return index < outputs.size() ? outputs[index] : outputs.back();
  }
  const AttrDef* find_attr(std::string_view attr_name) const;
  /// The outputs that a node cannot leave out.
  int required_output_count() const;
};

}  // namespace weft
