// The ops that make tensors out of a few numbers, and those that only check or order.
#include "graph/import/samediff/lowering.h"

namespace weft::samediff {
namespace {

// An input of one element if there is one, else T[index], as a scalar of the result's dtype.
Expr input_or_real(const Call& c, size_t input, size_t index, double fallback) {
  return c.has_input(input) ? c.input(input).cast(c.result_dtype()).reshape(Ints{})
                            : c.scalar(c.result_dtype(), c.real(index, fallback));
}

Expr fill(const Call& c) { return input_or_real(c, 1, 0, 0).broadcast_to(c.index_input(0).fed()); }

// One number is the limit; two or three are the start, the limit and the step.
Expr range(const Call& c) {
  std::vector<Attribute> numbers;
  for (const Expr input : c.inputs()) numbers.emplace_back(input.cast(c.result_dtype()).fed());
  if (numbers.empty()) numbers.assign(c.op().ints.begin(), c.op().ints.end());
  if (numbers.empty()) numbers.assign(c.op().reals.begin(), c.op().reals.end());
  require(!numbers.empty() && numbers.size() <= 3, "it has ", numbers.size(), " arguments; expected 1 to 3");
  Attributes attrs = {{"stop", numbers[numbers.size() > 1 ? 1 : 0]}, {"dtype", c.result_dtype()}};
  if (numbers.size() > 1) attrs.set("start", numbers[0]);
  if (numbers.size() > 2) attrs.set("step", numbers[2]);
  return c.add("range", {}, attrs);
}

Expr linspace(const Call& c) {
  const auto number = [&](size_t index) { return c.input(index).cast(DType::kFloat64).reshape(Ints{}); };
  const Expr steps = c.add("range", {}, {{"stop", c.index_input(2).fed()}, {"dtype", DType::kFloat64}});
  return number(0) + (number(1) - number(0)) * steps / (number(2) - 1.0).with("max", steps.scalar(1));
}

Expr one_hot(const Call& c) {
  const Expr depth =
      c.has_input(1) ? c.index_input(1).reshape(Ints{}) : c.constant(Tensor::scalar(c.integer(1)));
  const Expr values =
      concat({input_or_real(c, 3, 1, 0).unsqueeze(0), input_or_real(c, 2, 0, 1).unsqueeze(0)});
  // A negative index marks nothing.
  const Expr given = c.index_input(0);
  const Expr indices = where(given.with("less", given.scalar(0)), depth, given);
  return indices.with("oneHot", values, {{"depth", depth.fed()}, {"axis", c.integer(0, -1)}});
}

// The shape is an input, a property, or that of the result's variable.
Expr random(const Call& c, std::string_view op, Attributes attrs) {
  const Property* property = c.op().property("shape");
  const std::optional<Ints>& declared = c.graph().variables[c.op().outputs[0]].declared_shape;
  if (c.has_input(0)) {
    attrs.set("shape", c.index_input(0).fed());
  } else if (property != nullptr) {
    attrs.set("shape", property->numbers);
  } else if (declared) {
    attrs.set("shape", *declared);
  }
  return c.add(op, {},
               attrs.set("dtype", c.result_dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32));
}

Expr assertion(const Call& c) {
  std::string message;
  for (const int input : c.op().inputs) {
    const std::optional<Array>& array = c.graph().variables[input].array;
    if (const std::string_view text = array ? decode_string(*array) : ""; !text.empty())
      message += str(message.empty() ? "" : " ", printable(text));
  }
  return c.scalar(DType::kBool, 1).with("assert", c.input().cast(DType::kBool), {{"message", message}});
}

}  // namespace

void register_sources(LoweringTable& table) {
  table.add("fill", fill);
  table.add("range", range);
  table.add("lin_space", linspace);
  table.add("onehot", one_hot);
  table.add(Family::kRandom, 0, [](const Call& c) {
    return random(c, "randomUniform", {{"low", c.real(0, 0)}, {"high", c.real(1, 1)}});
  });
  table.add(Family::kRandom, 4, linspace);
  table.add(Family::kRandom, 6, [](const Call& c) {
    return random(c, "randomNormal", {{"mean", c.real(0, 0)}, {"stddev", c.real(1, 1)}});
  });
  table.add(Family::kRandom, 7,
            [](const Call& c) { return random(c, "randomBernoulli", {{"p", c.real(0, 0.5)}}); });
  table.add("noop", [](const Call& c) { return c.scalar(DType::kBool, 1); }).reads =
      Definition::Reads::kNothing;
  table.add("Assert", assertion).reads = Definition::Reads::kFirst;
}

}  // namespace weft::samediff
