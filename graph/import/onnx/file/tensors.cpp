#include "graph/import/onnx/file/tensors.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "graph/import/onnx/file/proto.h"
#include "graph/import/onnx/file/types.h"
#include "graph/import/onnx/file/wire.h"
#include "graph/import/onnx/onnx.h"
#include "graph/io/numbers.h"
#include "ops/core/attribute.h"
#include "ops/core/copy.h"
#include "ops/core/strings.h"

namespace weft::onnx {

/// A TensorProto. Its elements are in one of five places.
struct TensorReader::Parts {
  explicit Parts(std::string_view message) {
    for (Field field(message); field.next();) {
      switch (field.number()) {
        case 1: field.append_integers(dims); break;
        case 2: data_type = field.integer(); break;
        case 3: fail(ErrorCode::kUnsupported, "tensors in segments are not supported");
        case 4: floats += field.fixed_width(4); break;
        case 5:
        case 7:
        case 11: field.append_integers(integers); break;
        case 6: strings.push_back(field.bytes()); break;
        case 9: raw = field.bytes(); break;
        case 10: floats += field.fixed_width(8); break;
        case 13: place.insert(parse_entry(field.bytes())); break;
        case 14: external = field.integer() == 1; break;
        default: break;
      }
    }
  }

  std::optional<int64_t> place_number(std::string_view key) const {
    const auto entry = place.find(key);
    if (entry == place.end()) return std::nullopt;
    const std::string_view text = entry->second;
    const std::optional<int64_t> number = parse_number<int64_t>(text);
    require(number >= 0, ErrorCode::kInvalidModel, "the ", key, " of its external data is ", quote(text),
            "; expected a number of bytes");
    return number;
  }

  Ints dims;
  int64_t data_type = 0;
  std::string_view raw;
  std::string floats;
  Ints integers;
  Names strings;
  bool external = false;
  std::map<std::string_view, std::string_view> place;
};

namespace {

// Each integer holds the bits of one element, or one byte of narrower elements.
std::string narrowed(const Ints& integers, DType dtype) {
  const auto width = static_cast<size_t>(std::clamp<int64_t>(element_size(dtype), 1, sizeof(int64_t)));
  std::string bytes(integers.size() * width, '\0');
  for (size_t i = 0; i < integers.size(); ++i) std::memcpy(&bytes[i * width], &integers[i], width);
  return bytes;
}

Bytes borrow(std::string_view bytes, std::shared_ptr<const Storage> owner = nullptr) {
  return {bytes.data(), std::ssize(bytes), std::move(owner)};
}

Tensor tensor_in(const Bytes& bytes, DType dtype, const Shape& shape) {
  const int64_t expected = byte_size(dtype, element_count(shape));
  require(bytes.size() == expected, ErrorCode::kInvalidModel, "it has ", bytes.size(), " bytes of data, but ",
          dtype, shape, " takes ", expected);
  return bytes.tensor(dtype, shape);
}

// Each row of `indices` is a position in `extents`: the tensor's shape, or its element count.
void place_entries(const Tensor& values, const Ints& indices, const Shape& extents, const Tensor& dense) {
  const int64_t width = element_size(values.dtype());
  require(width > 0, ErrorCode::kUnsupported, "sparse tensors of ", values.dtype(), " are not supported");
  require(std::ssize(indices) == values.size() * extents.size(), ErrorCode::kInvalidModel, "it has ",
          indices.size(), " indices for ", values.size(), " values");
  auto index = indices.begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      require(*index >= 0 && *index < extent, ErrorCode::kInvalidModel, "the index ", *index, " is outside ",
              dense.shape());
      position = position * extent + *index++;
    }
    std::memcpy(dense.bytes() + position * width, values.bytes() + i * width, width);
  }
}

// SequenceProto and OptionalProto number their fields alike.
constexpr uint64_t kTensorField = 3;
constexpr uint64_t kSequenceField = 5;

Tensor read_sequence(TensorReader& reader, std::string_view message, DType expected) {
  std::vector<Tensor> items;
  for (Field field(message); field.next();) {
    require(field.number() <= kTensorField, ErrorCode::kUnsupported, "expected a sequence of tensors");
    if (field.number() != kTensorField) continue;
    items.push_back(reader.dense(field.bytes()));
    require(items.back().dtype() == items[0].dtype(), ErrorCode::kInvalidModel, "a sequence holds both ",
            items[0].dtype(), " and ", items.back().dtype());
  }
  const DType dtype = items.empty() ? expected : items[0].dtype();
  return Tensor::sequence(dtype, std::move(items));
}

Tensor read_optional(TensorReader& reader, std::string_view message, DType expected) {
  for (Field field(message); field.next();) {
    if (field.number() == kTensorField) return reader.dense(field.bytes());
    if (field.number() == kSequenceField) return read_sequence(reader, field.bytes(), expected);
    require(field.number() < kTensorField, ErrorCode::kUnsupported,
            "expected an optional tensor or sequence");
  }
  return Tensor::nothing(expected);
}

}  // namespace

Tensor TensorReader::dense(std::string_view message) {
  const Parts parts(message);
  const DType dtype = to_dtype(parts.data_type);
  const Shape shape(parts.dims);
  if (dtype == DType::kString) return from_strings(shape, parts.strings);
  if (parts.external)
    return tensor_in(external_data(parts, byte_size(dtype, element_count(shape))), dtype, shape);
  if (!parts.raw.empty()) return tensor_in(borrow(parts.raw, file_.owner()), dtype, shape);
  if (!parts.floats.empty()) return tensor_in(borrow(parts.floats), dtype, shape);
  return tensor_in(borrow(narrowed(parts.integers, dtype)), dtype, shape);
}

Bytes TensorReader::external_data(const Parts& parts, int64_t expected_size) {
  const auto location = parts.place.find("location");
  require(location != parts.place.end(), ErrorCode::kInvalidModel, "its external data has no location");
  const std::string_view name = location->second;
  return with_context([&] { return str("external data ", quote(name)); },
                      [&] {
                        auto file = external_files_.find(name);
                        if (file == external_files_.end()) {
                          file = external_files_.emplace(name, read_side_file(folder_, name, options_)).first;
                        }
                        return file->second.slice(parts.place_number("offset").value_or(0),
                                                  parts.place_number("length").value_or(expected_size));
                      });
}

Tensor TensorReader::sparse(std::string_view message) {
  Tensor values;
  Tensor indices;
  Ints dims;
  for (Field field(message); field.next();) {
    if (field.number() == 1) values = dense(field.bytes());
    if (field.number() == 2) indices = dense(field.bytes());
    if (field.number() == 3) field.append_integers(dims);
  }
  require(values.defined() && indices.dtype() == DType::kInt64, ErrorCode::kInvalidModel,
          "a sparse tensor needs values and int64 indices");
  Tensor result = Tensor::zeros(values.dtype(), Shape(dims));
  place_entries(values, to_ints(indices), indices.rank() == 1 ? Shape{result.size()} : result.shape(),
                result);
  return result;
}

}  // namespace weft::onnx

namespace weft {

Tensor read_onnx_value(const Bytes& file, const ValueType& expected) {
  onnx::TensorReader reader(file);
  if (expected.optional) return onnx::read_optional(reader, file.text(), expected.dtype);
  if (expected.kind == ValueKind::kSequence) return onnx::read_sequence(reader, file.text(), expected.dtype);
  return reader.dense(file.text());
}

}  // namespace weft
