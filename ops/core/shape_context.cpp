#include "ops/core/shape_context.h"

#include "ops/core/op_def.h"

namespace weft {

Dims ShapeContext::shape_of_rank(int index, int rank) const {
  if (!input(index).ranked) return Dims::filled(rank, Dim::unknown());
  require(shape(index).size() == rank, "input '", op_.input_port(index).name, "' has the shape ",
          shape(index), "; expected ", rank, rank == 1 ? " axis" : " axes");
  return shape(index);
}

std::vector<Dim> ShapeContext::symbolic_ints(std::string_view name) const {
  const Attribute& attribute = attrs_.at(name);
  if (attribute.type() == AttrType::kInt) return {attribute.as_int()};
  if (!attribute.fed()) return {attribute.as_ints().begin(), attribute.as_ints().end()};
  size_t position = 0;
  while (attrs_.begin()[static_cast<std::ptrdiff_t>(position)].name != name) ++position;
  if (position >= fed_types_.size()) throw NotYetKnown();
  const ValueType& source = *fed_types_[position];
  if (source.elements) return *source.elements;
  const int64_t count = product(source.shape()).value();
  if (count > int64_t{4} * kMaxRank) throw NotYetKnown();
  std::vector<Dim> unknown(count, Dim::unknown());
  return unknown;
}

void ShapeContext::set_shape(int index, const Dims& dims) const {
  if (index >= output_count()) return;
  for (const Dim dim : dims) {
    require(!dim.known() || dim.value() >= 0, "the output would have the shape ", dims,
            ", with a negative size");
  }
  outputs_[index].ranked = true;
  outputs_[index].dims = dims;
}

Dims same_shape(ShapeContext& c) { return c.shape(0); }

Dims broadcast_shape(ShapeContext& c) {
  Dims dims = c.shape();
  for (int index = 1; index < c.input_count(); ++index) {
    if (c.has_input(index)) dims = broadcast(dims, c.shape(index));
  }
  return dims;
}

}  // namespace weft
