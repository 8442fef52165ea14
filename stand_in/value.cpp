#include "stand_in/value.h"

#include <cstring>
#include <span>

#include "stand_in/table.h"

namespace weft::ort {
namespace {

using Texts = std::vector<std::string>;

std::vector<int64_t> shape_from(const int64_t* sizes, size_t rank) {
  std::vector<int64_t> shape(sizes, sizes + (rank == 0 || sizes != nullptr ? rank : 0));
  require(shape.size() == rank && element_count(shape) >= 0, "a shape is null, or has a negative size");
  return shape;
}

Value view_of(const MemoryInfo& memory, void* data, size_t bytes, const int64_t* sizes, size_t rank,
              int32_t element_type) {
  Value value{{.dtype = to_dtype(element_type), .shape = shape_from(sizes, rank)}, data, memory};
  require(value.type.dtype != WEFT_STRING,
          "strings cannot lie in the caller's buffer; expected CreateTensorAsOrtValue");
  if (bytes < value.byte_size()) {
    throw Status(Code::kInvalidArgument, "the buffer has " + std::to_string(bytes) + " bytes; expected " +
                                             std::to_string(value.byte_size()));
  }
  return value;
}

template <class T>
T& item_of(std::span<T> items, size_t index) {
  require(index < items.size(), "the index is past the end");
  return items[index];
}

std::string& text_at(const Value& value, size_t index) { return item_of(std::span(value.texts()), index); }

size_t total_length(const Value& value) {
  size_t length = 0;
  for (const std::string& text : value.texts()) length += text.size();
  return length;
}

void* element_at(const Value& value, std::span<const int64_t> index) {
  const Type& type = value.tensor_type();
  const int32_t bits = weft_dtype_bits(type.dtype);
  require(type.dtype != WEFT_STRING && bits >= 8, "the elements have no addresses of their own");
  require(index.size() == type.shape.size(), "expected an index for each axis");
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    require(index[axis] >= 0 && index[axis] < type.shape[axis], "an index is outside the tensor");
    offset = offset * type.shape[axis] + index[axis];
  }
  return static_cast<std::byte*>(value.data) + offset * (bits / 8);
}

void add_tensor_entries(Table& table) {
  table.add("CreateTensorAsOrtValue",
            [](Allocator& allocator, const int64_t* sizes, size_t rank, int32_t type, Value*& out) {
              out = new Value(Value::allocate(to_dtype(type), shape_from(sizes, rank), allocator));
            });
  table.add(
      "CreateTensorWithDataAsOrtValue",
      [](const MemoryInfo& memory, void* data, size_t bytes, const int64_t* sizes, size_t rank, int32_t type,
         Value*& out) { out = new Value(view_of(memory, data, bytes, sizes, rank, type)); });
  table.add("CreateTensorWithDataAndDeleterAsOrtValue", [](Allocator& deleter, void* data, size_t bytes,
                                                           const int64_t* sizes, size_t rank, int32_t type,
                                                           Value*& out) {
    auto value = std::make_unique<Value>(view_of(*deleter.info(&deleter), data, bytes, sizes, rank, type));
    value->owner.reset(data, [&deleter](void* memory) { deleter.free(&deleter, memory); });
    out = value.release();
  });
  const auto data = [](const Value& value, void*& out) {
    out = value.tensor_type().dtype == WEFT_STRING ? value.texts().data() : value.data;
  };
  table.add("GetTensorMutableData", data);
  table.add("GetTensorData", data);
  table.add("TensorAt", [](const Value& value, const int64_t* index, size_t rank, void*& out) {
    out = element_at(value, {index, rank});
  });
  table.add("GetTensorTypeAndShape",
            [](const Value& value, Type*& out) { out = new Type(value.tensor_type()); });
  table.add("GetTensorElementTypeAndShapeDataReference",
            [](const Value& value, int32_t& type, const int64_t*& shape, size_t& rank) {
              type = to_element_type(value.tensor_type().dtype);
              shape = value.type.shape.data();
              rank = value.type.shape.size();
            });
  table.add("GetTensorSizeInBytes", [](const Value& value, size_t& out) { out = value.byte_size(); });
  table.add("GetTensorMemoryInfo", [](const Value& value, const MemoryInfo*& out) { out = &value.memory; });
}

void add_string_entries(Table& table) {
  table.add("FillStringTensor", [](const Value& value, const char* const* texts, size_t count) {
    require(count == value.texts().size(), "expected a string for each element");
    for (size_t i = 0; i < count; ++i) value.texts()[i] = non_null(texts[i]);
  });
  table.add("FillStringTensorElement",
            [](const Value& value, std::string_view text, size_t index) { text_at(value, index) = text; });
  table.add("GetResizedStringTensorElementBuffer",
            [](const Value& value, size_t index, size_t length, char*& out) {
              text_at(value, index).resize(length);
              out = text_at(value, index).data();
            });
  table.add("GetStringTensorDataLength", [](const Value& value, size_t& out) { out = total_length(value); });
  table.add("GetStringTensorContent",
            [](const Value& value, char* buffer, size_t bytes, size_t* offsets, size_t count) {
              require(count == value.texts().size() && bytes >= total_length(value),
                      "the buffer or the offsets do not fit the strings");
              size_t offset = 0;
              for (const std::string& text : value.texts())
                offset += text.copy(buffer + (*offsets++ = offset), text.size());
            });
  table.add("GetStringTensorElementLength",
            [](const Value& value, size_t index, size_t& out) { out = text_at(value, index).size(); });
  table.add("GetStringTensorElement", [](const Value& value, size_t bytes, size_t index, char* buffer) {
    require(bytes >= text_at(value, index).size(), "the buffer is too small for the string");
    text_at(value, index).copy(buffer, bytes);
  });
}

}  // namespace

Value Value::allocate(weft_dtype dtype, std::vector<int64_t> shape, Allocator& allocator) {
  Value value{.type = {.dtype = dtype, .shape = std::move(shape)}, .memory = *allocator.info(&allocator)};
  if (dtype == WEFT_STRING) {
    value.owner = std::make_shared<Texts>(element_count(value.type.shape));
    return value;
  }
  value.data = allocator.take(value.byte_size());
  value.owner.reset(value.data, [&allocator](void* memory) { allocator.free(&allocator, memory); });
  return value;
}

Value Value::copy_of(const weft_tensor& tensor) {
  Value value = allocate(tensor.dtype, {tensor.shape, tensor.shape + tensor.rank});
  if (tensor.dtype != WEFT_STRING) {
    std::copy_n(static_cast<const std::byte*>(tensor.data), value.byte_size(),
                static_cast<std::byte*>(value.data));
    return value;
  }
  const auto* const* next = static_cast<const char* const*>(tensor.data);
  for (std::string& text : value.texts()) {
    if (const char* given = *next++) text = given;
  }
  return value;
}

Value Value::holding(Kind kind, std::vector<Value> parts) {
  const bool is_map = kind == Kind::kMap;
  require(kind == Kind::kSequence || (is_map && parts.size() == 2),
          "expected a sequence, or the keys and values of a map");
  require(!is_map || parts[0].tensor_type().shape == parts[1].tensor_type().shape,
          "a map needs a value for each key");
  Value value{
      Type::holding(kind, parts.empty() ? Type() : parts.back().type, is_map ? parts[0].type.dtype : 0)};
  value.parts = std::move(parts);
  return value;
}

size_t Value::byte_size() const {
  return (element_count(tensor_type().shape) * weft_dtype_bits(type.dtype) + 7) / 8;
}

const Type& Value::tensor_type() const {
  require(type.kind == Kind::kTensor, "the value is not a tensor");
  return type;
}

Texts& Value::texts() const {
  require(tensor_type().dtype == WEFT_STRING, "the tensor does not hold strings");
  return *static_cast<Texts*>(owner.get());
}

void add_value_entries(Table& table) {
  add_tensor_entries(table);
  add_string_entries(table);
  table.add("IsTensor", [](const Value& value, int& out) { out = value.type.kind == Kind::kTensor; });
  table.add("IsSparseTensor", [](const Value& /*value*/, int& out) { out = 0; });
  table.add("HasValue", [](const Value& value, int& out) { out = value.type.kind != Kind::kOptional; });
  table.add("GetValueType", [](const Value& value, Kind& out) { out = value.type.kind; });
  table.add("GetTypeInfo", [](const Value& value, Type*& out) { out = new Type(value.type); });
  table.add("GetValueCount", [](const Value& value, size_t& out) {
    require(value.type.kind != Kind::kTensor, "the value is neither a sequence nor a map");
    out = value.parts.size();
  });
  table.add("GetValue", [](const Value& value, int index, Allocator* /*allocator*/, Value*& out) {
    out = new Value(item_of(std::span(value.parts), index));
  });
  table.add("CreateValue", [](const Value* const* given, size_t count, Kind kind, Value*& out) {
    std::vector<Value> parts;
    for (const Value* part : std::span(given, count)) parts.push_back(*non_null(part));
    out = new Value(Value::holding(kind, std::move(parts)));
  });
  table.add_release<Value>("ReleaseValue");
}

}  // namespace weft::ort
