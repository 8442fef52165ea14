#include "graph/import/samediff/lowering.h"

#include <array>

#include "ops/core/evaluate.h"
#include "os/fork.h"

namespace weft::samediff {
namespace {

constexpr std::array<uint64_t, 256> make_hash_table() {
  std::array<uint64_t, 256> table{};
  uint64_t state = 0x544B2FBACAAF1684;
  for (uint64_t& entry : table) {
    for (int round = 0; round < 31; ++round) {
      state ^= state >> 7U;
      state ^= state << 11U;
      state ^= state >> 10U;
    }
    entry = state;
  }
  return table;
}

}  // namespace

std::vector<Expr> Call::lower() const {
  const Definition& definition = *op_.definition;
  std::vector<Expr> results;
  try {
    results =
        definition.single != nullptr ? std::vector{definition.single(*this)} : definition.multiple(*this);
  } catch (const NotYetKnown&) {
    fail(ErrorCode::kUnsupported,
         "it needs a rank or an argument that is not known until the graph runs; give the placeholders a "
         "shape");
  }
  require(results.size() >= op_.outputs.size(), "it declares ", op_.outputs.size(), " results, but has ",
          results.size());
  results.resize(op_.outputs.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = as_declared(results[i], graph_.variables[op_.outputs[i]]);
  return results;
}

Expr Call::input(size_t index) const {
  require(has_input(index), "it has ", inputs_.size(), " inputs; expected at least ", index + 1);
  return inputs_[index];
}

DType Call::result_dtype() const {
  const int64_t type = graph_.variables[op_.outputs[0]].type;
  return type == 0 && has_input(0) ? input().dtype() : dtype_of(type);
}

int64_t Call::integer(size_t index, std::optional<int64_t> fallback) const {
  return fallback && index >= op_.ints.size() ? *fallback : integers(index, 1)[0];
}

Ints Call::integers(size_t first, size_t count) const {
  require(first + count <= op_.ints.size(), "it has ", op_.ints.size(),
          " integer arguments; expected at least ", first + count);
  const auto part = std::span(op_.ints).subspan(first, count);
  return {part.begin(), part.end()};
}

Attribute Call::integer_or_input(size_t index, size_t input_index) const {
  return index < op_.ints.size() ? Attribute(op_.ints[index]) : Attribute(input(input_index).fed());
}

Expr Call::add(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs) const {
  return {builder_, builder_.add(op, inputs, attrs)};
}

std::vector<Expr> Call::add_multi(std::string_view op, const std::vector<ValueId>& inputs,
                                  const Attributes& attrs, int count) const {
  std::vector<Expr> results;
  for (const ValueId value : builder_.add_multi(op, inputs, attrs, count))
    results.emplace_back(builder_, value);
  return results;
}

Expr Call::scalar(DType dtype, double value) const {
  return constant(evaluate("cast", {Tensor::scalar(value)}, {{"dtype", dtype}}));
}

const LoweringTable& LoweringTable::instance() {
  return made_once([] {
    LoweringTable table;
    for (const auto fill : {register_elementwise, register_reductions, register_shapes, register_sources,
                            register_layers, register_lists})
      fill(table);
    return table;
  });
}

Definition& LoweringTable::add(std::string_view name, Expr (*lower)(const Call&),
                               std::string_view native_op) {
  alias(name, name);
  return definitions_[{Family::kCustom, op_number(name)}] = {.single = lower, .native_op = native_op};
}

Definition& LoweringTable::add(std::string_view name, std::vector<Expr> (*lower)(const Call&)) {
  alias(name, name);
  return definitions_[{Family::kCustom, op_number(name)}] = {.multiple = lower};
}

void LoweringTable::alias(std::string_view name, std::string_view canonical_name) {
  numbers_by_name_[name] = op_number(canonical_name);
}

void LoweringTable::add(Family family, int64_t number, Expr (*lower)(const Call&),
                        std::string_view native_op) {
  definitions_[{family, number}] = {.single = lower, .native_op = native_op};
}

const Definition* LoweringTable::find(const Op& op) const {
  // The number of a custom op also gives away aliases that are not listed here.
  const auto named =
      op.family == Family::kCustom ? numbers_by_name_.find(op.op_name) : numbers_by_name_.end();
  const auto found =
      definitions_.find({op.family, named != numbers_by_name_.end() ? named->second : op.number});
  return found != definitions_.end() ? &found->second : nullptr;
}

int64_t op_number(std::string_view name) {
  static constexpr std::array<uint64_t, 256> kTable = make_hash_table();
  constexpr uint64_t kMultiplier = 7664345821815920749;
  uint64_t hash = 0xBB40E64DA205B064;
  for (const char letter : name) {
    hash = (hash * kMultiplier) ^ kTable[static_cast<unsigned char>(letter)];
    hash = (hash * kMultiplier) ^ kTable[0];
  }
  return static_cast<int64_t>(hash);
}

bool reads_input(const Op& op, size_t index) {
  using enum Definition::Reads;
  if (op.role == Role::kSwitch) return index == 0;
  const Definition::Reads reads = op.definition != nullptr ? op.definition->reads : kAll;
  return reads == kAll || reads == (index == 0 ? kFirst : kAllButFirst);
}

Tensor value_of(const Variable& variable) {
  if (!variable.array) fail("the file holds no value for it");
  const int64_t type = variable.type != 0 ? variable.type : variable.array->type;
  const Tensor stored = decode_array(*variable.array, type);
  return stored.dtype() == dtype_of(type) ? stored : evaluate("cast", {stored}, {{"dtype", dtype_of(type)}});
}

Expr as_declared(Expr value, const Variable& variable) {
  return variable.type == 0 || !value.type().plain() ? value : value.cast(dtype_of(variable.type));
}

Expr axes_of(Expr x) {
  return {x.builder(), x.builder().add("range", {}, {{"stop", x.sizes().size(0).fed()}})};
}

Expr along_axes(Expr parameter, Expr x, const Ints& axes) {
  if (axes == Ints{-1}) return parameter.reshape(Ints{-1});
  if (!x.type().ranked) {
    const Expr chosen(x.builder(), x.builder().ints(axes));
    const Expr ones = x.sizes() * 0.0 + 1.0;
    return parameter.reshape(
        Fed{x.builder().add("scatterElements", {ones, chosen, x.sizes().with("gather", chosen)})});
  }
  const PerAxis<bool> spanned = axis_flags(axes, x.rank());
  std::vector<Expr> sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr constant(x.builder(), x.builder().ints({spanned[axis] ? -1 : 1}));
    sizes.push_back(spanned[axis] && axes.size() > 1 ? x.size(axis) : constant);
  }
  return parameter.reshape(concat(sizes).fed());
}

}  // namespace weft::samediff
