#include <algorithm>
#include <cmath>

#include "graph/import/samediff/lowering.h"
#include "ops/core/copy.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::samediff {
namespace {

using enum Family;
using Lower = Expr (*)(const Call&);

bool is_float(DType dtype) { return kFloatTypes.contains(dtype); }

Expr unary(const Call& c) { return c.operand().apply(c.native_op()); }
Expr float_test(const Call& c) {
  return c.input()
      .cast(is_float(c.input().dtype()) ? c.input().dtype() : DType::kFloat32)
      .apply(c.native_op());
}
Expr clipped(const Call& c, Expr x, double low, double high) {
  return c.add("clip", {x, x.scalar(low), x.scalar(high)});
}

Expr rounded(const Call& c) { return is_float(c.result_dtype()) ? unary(c) : c.input(); }

// As C's round: halves go away from zero.
Expr round_away(const Call& c) {
  const Expr x = c.operand();
  if (!is_float(x.dtype())) return x;
  const Expr even = x.apply("round");
  return where((even - x).apply("abs").with("equal", x.scalar(0.5)), x + x.apply("sign") * 0.5, even);
}

Expr selu(const Call& c) {
  return c.operand().apply("elu", {{"alpha", 1.6732632423543772}}) * 1.0507009873554805;
}

bool holds_whole_numbers(Expr value) {
  if (!is_float(value.dtype())) return true;
  const Tensor known = value.known();
  const Floats numbers = known.defined() ? to_floats(known) : Floats{NAN};
  return std::all_of(numbers.begin(), numbers.end(),
                     [](double number) { return number == std::floor(number); });
}

// Operands may disagree with each other and with the result. Integers stay integers where that is exact.
DType working_dtype(const Call& c, Expr a, Expr b) {
  const DType result = c.result_dtype();
  if (result == DType::kBool && a.dtype() == b.dtype()) return a.dtype();
  if (result == DType::kBool)
    return is_float(a.dtype()) || is_float(b.dtype()) ? DType::kFloat64 : DType::kInt64;
  return is_float(result) || (holds_whole_numbers(a) && holds_whole_numbers(b)) ? result : DType::kFloat64;
}

Expr scalar_operand(const Call& c) {
  const std::optional<Array>& stored = c.op().scalar;
  if (!c.has_input(1) && !stored) fail("it has no scalar");
  Expr scalar = c.has_input(1) ? c.input(1) : c.constant(decode_array(*stored, stored->type));
  // Compared in float64, a float32 0.1 would differ from the scalar 0.1.
  if (is_float(c.input().dtype())) scalar = scalar.cast(c.input().dtype());
  return scalar.reshape(Ints{});
}

Expr second_operand(const Call& c) {
  const Family family = c.op().family;
  if (family == kScalar || family == kScalarBool) return scalar_operand(c);
  const Ints& axes = c.op().dimensions;
  const bool spans_axes =
      (family == kBroadcast || family == kBroadcastBool) && !axes.empty() && axes[0] != INT32_MAX;
  return spans_axes ? along_axes(c.input(1), c.input(0), axes) : c.input(1);
}

Expr combine(const Call& c, Expr a, Expr b) {
  const bool logical = c.native_op() == "and" || c.native_op() == "or" || c.native_op() == "xor";
  DType dtype = logical ? DType::kBool : working_dtype(c, a, b);
  if (dtype == DType::kBool && !logical) dtype = DType::kUInt8;
  return a.cast(dtype).with(c.native_op(), b.cast(dtype));
}

Expr binary(const Call& c) { return combine(c, c.input(), second_operand(c)); }
Expr reversed(const Call& c) { return combine(c, second_operand(c), c.input()); }

Expr squared_difference(const Call& c) { return binary(c).apply("square"); }

Expr assign(const Call& c) {
  return c.has_input(1) ? c.input(1).broadcast_to(c.input(0).sizes().fed()) : c.input();
}

Expr at_least(Expr x, Expr floor) {
  return floor.number() == 0 && is_float(x.dtype()) ? x.apply("relu") : x.with("max", floor.cast(x.dtype()));
}
Expr relu(const Call& c) { return at_least(c.operand(), scalar_operand(c)); }
Expr relu6(const Call& c) {
  const Expr x = c.operand();
  return c.add("clip", {x, scalar_operand(c).cast(x.dtype()), x.scalar(6)});
}
Expr with_alpha(const Call& c) {
  return c.operand().apply(c.native_op(), {{"alpha", scalar_operand(c).fed()}});
}

void register_transforms(LoweringTable& table) {
  table.add(kTransformFloat, 1, unary, "sqrt");
  table.add(kTransformFloat, 3, unary, "rsqrt");

  table.add(kTransformSame, 0, unary, "abs");
  table.add(kTransformSame, 1, unary, "sign");
  table.add(kTransformSame, 3, unary, "neg");
  table.add(kTransformSame, 4, round_away);
  table.add(kTransformSame, 6, [](const Call& c) { return c.operand().apply("square") * c.operand(); });
  table.add(kTransformSame, 7, [](const Call& c) { return 1.0 - c.operand(); });
  table.add(kTransformSame, 11, [](const Call& c) { return 1.0 / c.operand(); });
  table.add(kTransformSame, 12, unary, "square");
  table.add(kTransformSame, 15, [](const Call& c) { return c.operand(); });
  table.add(kTransformSame, 17, rounded, "ceil");
  table.add(kTransformSame, 18, rounded, "floor");

  table.add(kTransformBool, 1, float_test, "isInf");
  table.add(kTransformBool, 2, float_test, "isNan");
  table.add(kTransformBool, 3, float_test, "isFinite");
  table.add(kTransformBool, 7, [](const Call& c) { return c.input().cast(DType::kBool).apply("not"); });

  table.add(kTransformAny, 0, assign);
}

void register_strict_transforms(LoweringTable& table) {
  const std::initializer_list<std::pair<int, std::string_view>> same_in_weft = {
      {22, "cos"},   {23, "exp"},   {24, "log"},   {26, "sigmoid"}, {27, "sin"},      {28, "softplus"},
      {29, "tanh"},  {30, "acos"},  {31, "asin"},  {32, "atan"},    {34, "softsign"}, {39, "sinh"},
      {40, "cosh"},  {41, "tan"},   {43, "silu"},  {44, "log1p"},   {45, "erf"},      {46, "acosh"},
      {47, "asinh"}, {48, "round"}, {51, "expm1"}, {52, "atanh"},   {57, "mish"}};
  for (const auto& [number, op] : same_in_weft) table.add(kTransformStrict, number, unary, op);
  table.add(kTransformStrict, 33, [](const Call& c) { return clipped(c, c.operand(), -1, 1); });
  table.add(kTransformStrict, 36,
            [](const Call& c) { return c.operand().apply("hardSigmoid", {{"alpha", 0.2}, {"beta", 0.5}}); });
  table.add(kTransformStrict, 42, selu);
  table.add(kTransformStrict, 49, [](const Call& c) { return -(-c.operand()).apply("softplus"); });
  table.add(kTransformStrict, 50,
            [](const Call& c) { return 1.0 - c.input().cast(DType::kFloat64).apply("erf"); });
  table.add(kTransformStrict, 53,
            [](const Call& c) { return c.operand() * (c.operand() * 1.702).apply("sigmoid"); });
}

// Each family numbers the same functions in its own way.
void register_legacy_pairs(LoweringTable& table) {
  struct Arithmetic {
    Lower lower;
    std::string_view op;
    int scalar;
    int broadcast;
    int pairwise;
  };
  for (const Arithmetic& row : {Arithmetic{binary, "add", 0, 0, 0},
                                {binary, "sub", 1, 1, 6},
                                {binary, "mul", 2, 2, 3},
                                {binary, "div", 3, 3, 2},
                                {reversed, "div", 4, 4, 11},
                                {reversed, "sub", 5, 5, 5},
                                {binary, "max", 6, 14, 7},
                                {binary, "min", 13, 13, 8},
                                {binary, "pow", 31, 7, 4}}) {
    table.add(kScalar, row.scalar, row.lower, row.op);
    table.add(kBroadcast, row.broadcast, row.lower, row.op);
    table.add(kPairwise, row.pairwise, row.lower, row.op);
  }
  table.add(kPairwise, 1, assign);
  table.add(kScalar, 7, with_alpha, "elu");
  table.add(kScalar, 20, binary, "floorDiv");
  table.add(kScalar, 21, binary, "mod");
  table.add(kScalar, 35, with_alpha, "leakyRelu");
  table.add(kScalar, 39, relu);
  table.add(kScalar, 40, relu6);

  const std::initializer_list<std::pair<int, std::string_view>> comparisons = {
      {0, "equal"}, {1, "greater"}, {2, "less"}, {4, "greaterEqual"}, {6, "notEqual"},
      {7, "and"},   {8, "or"},      {9, "xor"},  {11, "lessEqual"}};
  for (const Family family : {kScalarBool, kBroadcastBool, kPairwiseBool}) {
    for (const auto& [number, op] : comparisons) table.add(family, number, binary, op);
  }
}

}  // namespace

void register_elementwise(LoweringTable& table) {
  register_transforms(table);
  register_strict_transforms(table);
  register_legacy_pairs(table);

  const std::initializer_list<std::pair<std::string_view, std::string_view>> pairs = {
      {"add", "add"},
      {"subtract", "sub"},
      {"multiply", "mul"},
      {"divide", "div"},
      {"realdiv", "div"},
      {"floordiv", "floorDiv"},
      {"maximum", "max"},
      {"minimum", "min"},
      {"Pow", "pow"},
      {"less", "less"},
      {"less_equal", "lessEqual"},
      {"greater", "greater"},
      {"greater_equal", "greaterEqual"},
      {"equals", "equal"},
      {"not_equals", "notEqual"}};
  for (const auto& [name, op] : pairs) table.add(name, binary, op);
  table.add("squaredsubtract", squared_difference, "sub");
  table.add("assign", assign);
  table.add("cast", [](const Call& c) { return c.input().cast(dtype_of(c.integer(0))); });
  table.add("relu",
            [](const Call& c) { return at_least(c.operand(), c.scalar(DType::kFloat64, c.real(0, 0))); });
  table.add("sigmoid", unary, "sigmoid");
  table.add("tanh", unary, "tanh");
}

}  // namespace weft::samediff
