// Arithmetic, comparisons, logic and conversions.
#include <limits>
#include <utility>

#include "graph/import/onnx/lowering.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

// An ONNX op, and its name in Weft.
using Synonym = std::pair<std::string_view, std::string_view>;

constexpr Synonym kRenamed[] = {{"Abs", "abs"},
                                {"Acos", "acos"},
                                {"Acosh", "acosh"},
                                {"Asin", "asin"},
                                {"Asinh", "asinh"},
                                {"Atan", "atan"},
                                {"Atanh", "atanh"},
                                {"BitwiseNot", "bitNot"},
                                {"Ceil", "ceil"},
                                {"Cos", "cos"},
                                {"Cosh", "cosh"},
                                {"Exp", "exp"},
                                {"Expm1", "expm1"},
                                {"Floor", "floor"},
                                {"Log", "log"},
                                {"Log1p", "log1p"},
                                {"Neg", "neg"},
                                {"Not", "not"},
                                {"Reciprocal", "reciprocal"},
                                {"Round", "round"},
                                {"Sign", "sign"},
                                {"Sin", "sin"},
                                {"Sinh", "sinh"},
                                {"Sqrt", "sqrt"},
                                {"Tan", "tan"},
                                {"Tanh", "tanh"},
                                {"Where", "where"}};

constexpr Synonym kBinary[] = {{"Add", "add"},         {"Sub", "sub"},
                               {"Mul", "mul"},         {"Div", "div"},
                               {"And", "and"},         {"Or", "or"},
                               {"Xor", "xor"},         {"BitwiseAnd", "bitAnd"},
                               {"BitwiseOr", "bitOr"}, {"BitwiseXor", "bitXor"},
                               {"Less", "less"},       {"LessOrEqual", "lessEqual"},
                               {"Greater", "greater"}, {"GreaterOrEqual", "greaterEqual"}};

// Before opset 7, `axis` said where the second operand's axes start among the first's.
Expr second_operand(const Lowering& n) {
  const Expr b = n.input(1);
  if (n.opset() >= 7 || !n.get_bool("broadcast") || !n.has("axis") || b.rank() == 0) return b;
  const int rank = n.input().rank();
  const int end = normalize_axis(n.get_int("axis"), rank) + b.rank();
  require(end <= rank, b.type(), " does not fit in ", n.input().type(), " from axis ", n.get_int("axis"));
  Ints trailing;
  for (int axis = end; axis < rank; ++axis) trailing.push_back(axis - rank);
  return trailing.empty() ? b : b.unsqueeze(trailing);
}

Expr binary(Lowering& n) { return n.input().with(n.native_op(), second_operand(n)); }

Expr equal(Lowering& n) {
  return n.input().with(n.input().dtype() == DType::kString ? "equalStrings" : "equal", second_operand(n));
}

Expr variadic(Lowering& n) {
  Expr result = n.input();
  for (int i = 1; i < n.input_count(); ++i) result = result.with(n.native_op(), n.input(i));
  return result;
}

Expr mean(Lowering& n) {
  Expr sum = n.input().widened();
  for (int i = 1; i < n.input_count(); ++i) sum = sum + n.input(i).widened();
  return (sum / static_cast<double>(n.input_count())).cast(n.input().dtype());
}

// The exponent may have any dtype. The two meet in one that loses nothing that matters of either.
DType power_dtype(Expr base, Expr exponent) {
  if (base.dtype() == exponent.dtype()) return base.dtype();
  if (kIntegerTypes.contains(base.dtype())) {
    return kIntegerTypes.contains(exponent.dtype()) ? DType::kInt64 : DType::kFloat64;
  }
  const std::optional<double> number = exponent.number();
  const bool fits_float = exponent.dtype() == DType::kFloat32 || element_bits(exponent.dtype()) <= 16 ||
                          (number && *number == static_cast<float>(*number));
  return fits_float && base.dtype() != DType::kFloat64 ? DType::kFloat32 : DType::kFloat64;
}

Expr power(Lowering& n) {
  const Expr base = n.input();
  const Expr exponent = second_operand(n);
  const DType dtype = power_dtype(base, exponent);
  return base.cast(dtype).with("pow", exponent.cast(dtype)).cast(base.dtype());
}

Expr bit_shift(Lowering& n) {
  const std::string_view direction = n.get_string("direction");
  require(direction == "LEFT" || direction == "RIGHT", "direction is ", quote(direction),
          "; expected 'LEFT' or 'RIGHT'");
  return n.input().with(direction == "LEFT" ? "shiftLeft" : "shiftRight", n.input(1));
}

Expr erf(Lowering& n) {
  const Expr x = n.input();
  return kIntegerTypes.contains(x.dtype()) ? x.cast(DType::kFloat64).apply("erf").cast(x.dtype())
                                           : x.apply("erf");
}

Expr without_float8(Expr x) { return kFloat8Types.contains(x.dtype()) ? x.cast(DType::kFloat32) : x; }

Expr is_inf(Lowering& n) {
  const Expr x = without_float8(n.input());
  Expr found = x.apply("isInf");
  if (!n.get_bool("detect_negative", true)) found = found.with("and", x.with("greater", x.scalar(0)));
  if (!n.get_bool("detect_positive", true)) found = found.with("and", x.with("less", x.scalar(0)));
  return found;
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return 0x1.ffcp15;
    case DType::kBFloat16: return 0x1.fep127;
    case DType::kFloat32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

// A missing bound is the end of the dtype's finite range, so it still clips an infinity.
Expr clip(Lowering& n) {
  const Expr x = n.input();
  const auto bound = [&](int index, std::string_view old_attribute, double sign) {
    if (n.has_input(index)) {
      const Expr given = n.input(index);  // Some exporters write a vector of one element.
      return given.type().ranked && given.rank() == 0 ? given : given.reshape(Ints{});
    }
    if (n.has(old_attribute)) return x.scalar(n.get_float(old_attribute));
    return kFloatTypes.contains(x.dtype()) ? x.scalar(sign * largest_finite(x.dtype())) : Expr();
  };
  return n.add("clip", {x, bound(1, "min", -1), bound(2, "max", 1)});
}

Expr cast_to(const Lowering& n, DType dtype) {
  require((dtype == DType::kString) == (n.input().dtype() == DType::kString), ErrorCode::kUnsupported,
          "numbers are neither printed nor parsed: strings are only labels and categories");
  if (!kFloat8Types.contains(dtype)) return n.input().cast(dtype);
  Attributes attrs{{"dtype", dtype}, {"saturate", n.get_bool("saturate", true)}};
  n.copy(attrs, "roundMode", "round_mode");
  return n.input().apply("cast", attrs);
}

}  // namespace

void register_elementwise(LoweringTable& table) {
  for (const auto& [op_type, op] : kRenamed) table.rename(op_type, op);
  for (const auto& [op_type, op] : kBinary) table.add(op_type, binary, op);
  table.add("Equal", equal);
  table.add("Sum", variadic, "add");
  table.add("Min", variadic, "min");
  table.add("Max", variadic, "max");
  table.add("Mean", mean);
  table.add("Pow", power);
  table.add("Mod",
            [](Lowering& n) { return n.input().with(n.get_bool("fmod") ? "fmod" : "mod", n.input(1)); });
  table.add("BitShift", bit_shift);
  table.add("Erf", erf);
  table.add("IsNaN", [](Lowering& n) { return without_float8(n.input()).apply("isNan"); });
  table.add("IsInf", is_inf);
  table.add("Clip", clip);
  table.add("Cast", [](Lowering& n) { return cast_to(n, n.get_dtype("to")); });
  table.add("CastLike", [](Lowering& n) { return cast_to(n, n.input(1).dtype()); });
  table.add("BitCast",
            [](Lowering& n) { return n.input().apply("bitcast", {{"dtype", n.get_dtype("to")}}); });
  table.add("Concat",
            [](Lowering& n) { return n.add("concat", n.inputs(), {{"axis", n.get_int("axis", 1)}}); });
}

}  // namespace weft::onnx
