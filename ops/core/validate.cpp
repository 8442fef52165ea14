#include "ops/core/validate.h"

#include <algorithm>

#include "ops/core/pointwise_program.h"

namespace weft {
namespace {

using Arity = Port::Arity;
using Rule = TypeRule::Kind;
using Bindings = std::array<DType, kTypeVariableCount>;

Attribute checked_attribute(const AttrDef& def, const Attribute& given) {
  return with_context(
      [&] { return str("attribute '", def.name, "'"); },
      [&] {
        Attribute value = given.converted_to(def.type);
        if (def.choices.empty()) return value;
        if (std::find(def.choices.begin(), def.choices.end(), value.as_string()) == def.choices.end()) {
          fail("expected one of ", quote_all(def.choices), ", got ", quote(value.as_string()));
        }
        return value;
      });
}

void check_count(const std::vector<Port>& ports, int count, std::string_view what) {
  int fewest = 0;
  bool unbounded = false;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].arity == Arity::kOne) fewest = static_cast<int>(i) + 1;
    if (ports[i].arity != Arity::kVariadic) continue;
    unbounded = true;
    if (ports[i].minimum > 0) fewest = static_cast<int>(i) + ports[i].minimum;
  }
  const int most = static_cast<int>(ports.size());
  if (count >= fewest && (unbounded || count <= most)) return;
  std::string names;
  for (const Port& port : ports) names += str(names.empty() ? " (" : ", ", port.name);
  fail("expected ", unbounded ? "at least " : "", fewest,
       !unbounded && most > fewest ? str(" to ", most) : "", ' ', what,
       fewest == 1 && (unbounded || most == 1) ? "" : "s", names, names.empty() ? "" : ")", ", got ", count);
}

// The dtype that a rule gives, once the variables are bound.
DType resolve(const TypeRule& rule, const Bindings& bound) {
  switch (rule.kind) {
    case Rule::kFixed: return rule.dtype;
    case Rule::kRealOf: return real_dtype(bound[rule.variable]);
    case Rule::kComplexOf: return complex_dtype(bound[rule.variable]);
    case Rule::kAnyValue: return DType::kUndefined;
    default: return bound[rule.variable];
  }
}

Bindings bind_variables(const ShapeContext& c) {
  Bindings bound{};
  for (int index = 0; index < c.input_count(); ++index) {
    const Port& port = c.op().input_port(index);
    if (!c.has_input(index)) {
      require(port.arity == Arity::kOptional, "input '", port.name, "' is missing");
    } else if (port.type.kind == Rule::kVariable && bound[port.type.variable] == DType::kUndefined) {
      const TypeSet allowed = c.op().types[port.type.variable];
      require(allowed.contains(c.dtype(index)), ErrorCode::kUnsupported, "input '", port.name, "' is ",
              c.dtype(index), "; expected one of ", allowed);
      bound[port.type.variable] = c.dtype(index);
    }
  }
  return bound;
}

void check_inputs(const ShapeContext& c, const Bindings& bound) {
  for (int index = 0; index < c.input_count(); ++index) {
    const Port& port = c.op().input_port(index);
    if (!c.has_input(index) || port.type.kind == Rule::kAnyValue) continue;
    require(c.input(index).plain(), "input '", port.name, "' is ", c.input(index), "; expected a tensor");
    const DType expected = resolve(port.type, bound);
    require(c.dtype(index) == expected, "input '", port.name, "' is ", c.dtype(index), "; expected ",
            expected, port.type.kind == Rule::kFixed ? "" : ", to go with the other inputs (add a cast)");
  }
}

DType output_dtype(const ShapeContext& c, const TypeRule& rule, const Bindings& bound) {
  if (rule.kind != Rule::kAttribute || !c.attrs().has(rule.attribute)) return resolve(rule, bound);
  const DType dtype = c.attrs().get_dtype(rule.attribute);
  const TypeSet allowed = c.op().types[rule.variable];
  require(allowed.contains(dtype), ErrorCode::kUnsupported, "attribute '", rule.attribute, "' is ", dtype,
          "; expected one of ", allowed);
  return dtype;
}

// Returns false if the shape function met something that is not yet known.
bool run_shape_function(ShapeContext& c) {
  try {
    if (c.op().shapes != nullptr) {
      c.op().shapes(c);
    } else {
      c.set_shape(0, c.op().single_shape(c));
    }
    return true;
  } catch (const NotYetKnown&) {
    return false;
  }
}

void infer_unfused(ShapeContext c) {
  const OpDef& op = c.op();
  check_count(op.inputs, c.input_count(), "input");
  check_count(op.outputs, c.output_count(), "output");
  const Bindings bound = bind_variables(c);
  check_inputs(c, bound);
  for (int index = 0; index < c.output_count(); ++index) {
    c.output(index) = ValueType(output_dtype(c, op.output_port(index).type, bound));
  }
  run_shape_function(c);
  for (int index = 0; index < c.output_count(); ++index) {
    require(c.output(index).dtype != DType::kUndefined, "cannot tell the dtype of output '",
            op.output_port(index).name, "'");
  }
}

void infer_with_epilogue(const ShapeContext& c, const PointwiseProgram& epilogue) {
  const int residual = c.op().residual_input();
  infer_unfused(c.with(c.inputs().first(std::min(c.input_count(), residual))));
  ValueType result = c.output();
  if (c.has_input(residual)) {
    require(c.op().adds_residual != nullptr && c.op().adds_residual(c.attrs()), "it adds no residual");
    const ValueType& addend = c.input(residual);
    require(addend.plain() && addend.dtype == result.dtype, "the residual is ", addend, "; expected ",
            result.dtype);
    result = result.ranked && addend.ranked ? ValueType(result.dtype, broadcast(result.dims, addend.dims))
                                            : ValueType(result.dtype);
  }
  std::array<const ValueType*, PointwiseProgram::kMostPorts> inputs{&result};
  const auto operands = c.inputs().subspan(std::min(c.input_count(), residual + 1));
  require(operands.size() < inputs.size(), "its epilogue has ", operands.size(), " operands");
  std::ranges::copy(operands, inputs.begin() + 1);
  epilogue.infer(std::span(inputs).first(1 + operands.size()), c.outputs());
  require(result.dtype == DType::kFloat32 && c.output().dtype == DType::kFloat32 && c.output_count() == 1,
          "an epilogue should take float32 to float32");
}

void infer_with_prologue(const ShapeContext& c, const PointwiseProgram& prologue) {
  require(!prologue.steps().empty(), "its prologue is empty");
  ValueType x;
  prologue.infer(c.inputs(), {&x, 1});
  infer_unfused(c.with(std::array<const ValueType*, 1>{&x}));
}

bool is_fused_program(const OpDef& op, const NamedAttribute& attribute) {
  return attribute.value.type() == AttrType::kProgram &&
         (attribute.name == kEpilogue ? op.takes_epilogue : attribute.name == kPrologue && op.takes_prologue);
}

}  // namespace

Attributes complete_attributes(const OpDef& op, const Attributes& given) {
  for (const NamedAttribute& attribute : given) {
    if (op.find_attr(attribute.name) != nullptr || is_fused_program(op, attribute)) continue;
    std::vector<std::string_view> names;
    names.reserve(op.attrs.size());
    for (const AttrDef& def : op.attrs) names.push_back(def.name);
    fail("unknown attribute ", quote(attribute.name), suggestion(attribute.name, names), "; ", op.name,
         " takes ", quote_all(names));
  }
  Attributes complete;
  for (const AttrDef& def : op.attrs) {
    if (const Attribute* value = given.find(def.name)) {
      complete.set(def.name, checked_attribute(def, *value));
    } else if (def.default_value) {
      complete.set(def.name, *def.default_value);
    } else {
      require(!def.required, "the attribute '", def.name, "' (", attr_type_name(def.type), ") is missing");
    }
  }
  for (const NamedAttribute& attribute : given) {
    if (is_fused_program(op, attribute)) complete.set(attribute.name, attribute.value);
  }
  return complete;
}

void infer_outputs(ShapeContext& c) {
  if (const PointwiseProgram* epilogue = c.op().takes_epilogue ? c.attrs().find_program(kEpilogue) : nullptr)
    return infer_with_epilogue(c, *epilogue);
  if (const PointwiseProgram* prologue = c.op().takes_prologue ? c.attrs().find_program(kPrologue) : nullptr)
    return infer_with_prologue(c, *prologue);
  infer_unfused(c);
}

double count_flops(const ShapeContext& c) {
  if (c.op().view != nullptr || c.op().reads_only_shape) return 0;
  try {
    return c.op().flops != nullptr ? c.op().flops(c)
                                   : static_cast<double>(product(c.output().shape()).value());
  } catch (const NotYetKnown&) {
    return 0;
  }
}

}  // namespace weft
