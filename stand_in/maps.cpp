#include "stand_in/maps.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <span>
#include <variant>

#include "stand_in/status.h"

namespace weft::ort {
namespace {

using Key = std::variant<int64_t, std::string_view>;

Key key_at(const Value& keys, size_t index) {
  if (keys.type.dtype == WEFT_STRING) return keys.texts()[index];
  return static_cast<const int64_t*>(keys.data)[index];
}

std::map<Key, size_t> columns_of(const Value& keys) {
  std::map<Key, size_t> columns;
  for (int64_t i = 0; i < element_count(keys.type.shape); ++i) columns[key_at(keys, i)] = i;
  return columns;
}

void copy_element(const Value& from, size_t source, const Value& to, size_t target) {
  if (to.type.dtype == WEFT_STRING) {
    to.texts()[target] = from.texts()[source];
    return;
  }
  const size_t bytes = weft_dtype_bits(to.type.dtype) / 8;
  std::memcpy(static_cast<char*>(to.data) + target * bytes, static_cast<char*>(from.data) + source * bytes,
              bytes);
}

}  // namespace

Value to_matrix(const Value& maps, const weft_value_info& input) {
  const Value keys = Value::copy_of(*input.map_keys);
  const std::map<Key, size_t> columns = columns_of(keys);
  const std::span<const Value> rows = maps.type.kind == Kind::kMap ? std::span(&maps, 1) : maps.parts;
  const int64_t width = keys.type.shape[0];
  Value matrix = Value::allocate(input.dtype, {std::ssize(rows), width});
  if (matrix.data != nullptr) std::memset(matrix.data, 0, matrix.byte_size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const Value& map = rows[row];
    require(map.type.kind == Kind::kMap && map.type.dtype == keys.type.dtype &&
                map.parts[1].type.dtype == input.dtype,
            "an input is not a map of the types that the model states");
    for (int64_t i = 0; i < element_count(map.parts[0].type.shape); ++i) {
      if (const auto column = columns.find(key_at(map.parts[0], i)); column != columns.end())
        copy_element(map.parts[1], i, matrix, row * width + column->second);
    }
  }
  return matrix;
}

Value to_maps(const Value& matrix, const weft_tensor& keys) {
  const std::vector<int64_t>& shape = matrix.type.shape;
  require(shape.size() == 2 && shape[1] == keys.shape[0], "a map has another number of values than of keys");
  const Value given = Value::copy_of(keys);
  const std::map<Key, size_t> columns = columns_of(given);
  const auto in_order = [&](const Value& all, int64_t first) {
    Value some = Value::allocate(all.type.dtype, {std::ssize(columns)});
    for (size_t i = 0; const auto& [key, column] : columns) copy_element(all, first + column, some, i++);
    return some;
  };
  const Value sorted = in_order(given, 0);
  std::vector<Value> maps;
  maps.reserve(shape[0]);
  for (int64_t row = 0; row < shape[0]; ++row)
    maps.push_back(Value::holding(Kind::kMap, {sorted, in_order(matrix, row * shape[1])}));
  return Value::holding(Kind::kSequence, std::move(maps));
}

}  // namespace weft::ort
