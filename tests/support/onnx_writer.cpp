#include "tests/support/onnx_writer.h"

#include <algorithm>
#include <array>

#include "graph/import/onnx/onnx.h"
#include "ops/core/copy.h"

namespace weft::testing {
namespace {

Message type_proto(const ValueType& type, const OnnxGraph::Names& dim_names) {
  Message shape;
  for (int axis = 0; axis < type.dims.size(); ++axis) {
    Message dim;
    if (type.dims[axis].known()) {
      dim.add(1, type.dims[axis].value());
    } else if (axis < std::ssize(dim_names)) {
      dim.add(2, dim_names[axis]);
    }
    shape.add(1, dim);
  }
  Message tensor = Message().add(1, onnx_data_type(type.dtype));
  if (type.ranked) tensor.add(2, shape);
  Message proto = Message().add(1, tensor);
  if (type.kind == ValueKind::kSequence) proto = Message().add(4, Message().add(1, proto));
  return type.optional ? Message().add(9, Message().add(1, proto)) : proto;
}

}  // namespace

void Message::add_varint(uint64_t number) {
  for (; number >= 0x80; number >>= 7U) bytes_ += static_cast<char>(number | 0x80U);
  bytes_ += static_cast<char>(number);
}

Message& Message::add(int field, int64_t number) {
  add_varint(field * 8);
  add_varint(number);
  return *this;
}

Message& Message::add(int field, std::string_view bytes) {
  add_varint(field * 8 + 2);
  add_varint(bytes.size());
  bytes_ += bytes;
  return *this;
}

Message& Message::add_float(int field, float number) {
  add_varint(field * 8 + 5);
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  return *this;
}

int64_t onnx_data_type(DType dtype) {
  using enum DType;
  constexpr std::array kByNumber = {
      kUndefined, kFloat32,    kUInt8,      kInt8,         kUInt16,         kInt16,      kInt32,
      kInt64,     kString,     kBool,       kFloat16,      kFloat64,        kUInt32,     kUInt64,
      kComplex64, kComplex128, kBFloat16,   kFloat8E4M3FN, kFloat8E4M3FNUZ, kFloat8E5M2, kFloat8E5M2FNUZ,
      kUInt4,     kInt4,       kFloat4E2M1, kFloat8E8M0,   kUInt2,          kInt2};
  return std::find(kByNumber.begin(), kByNumber.end(), dtype) - kByNumber.begin();
}

Message tensor_header(std::string_view name, DType dtype, const Shape& shape) {
  Message proto;
  for (const int64_t size : shape) proto.add(1, size);
  return proto.add(2, onnx_data_type(dtype)).add(8, name);
}

Message tensor_proto(std::string_view name, const Tensor& tensor) {
  const Tensor dense = densified(tensor);
  return tensor_header(name, dense.dtype(), dense.shape())
      .add(9, std::string_view(dense.data<char>(), dense.byte_size()));
}

OnnxAttribute::OnnxAttribute(std::string_view name, const Attribute& value) {
  proto.add(1, name);
  switch (value.type()) {
    case AttrType::kFloat: proto.add_float(2, static_cast<float>(value.as_float())).add(20, 1); break;
    case AttrType::kDType: proto.add(3, onnx_data_type(value.as_dtype())).add(20, 2); break;
    case AttrType::kString: proto.add(4, value.as_string()).add(20, 3); break;
    case AttrType::kFloats:
      for (const double number : value.as_floats()) proto.add_float(7, static_cast<float>(number));
      proto.add(20, 6);
      break;
    case AttrType::kInts:
      for (const int64_t number : value.as_ints()) proto.add(8, number);
      proto.add(20, 7);
      break;
    default: proto.add(3, value.as_int()).add(20, 2);
  }
}

OnnxAttribute::OnnxAttribute(std::string_view name, const Tensor& value) {
  proto.add(1, name).add(5, tensor_proto("", value)).add(20, 4);
}

OnnxAttribute::OnnxAttribute(std::string_view name, const OnnxGraph& value) {
  proto.add(1, name).add(6, value.proto()).add(20, 5);
}

OnnxGraph& OnnxGraph::input(std::string_view name, const ValueType& type, const Names& dim_names) {
  return field(11, Message().add(1, name).add(2, type_proto(type, dim_names)));
}

OnnxGraph& OnnxGraph::parameters(const Names& names) {
  for (const std::string_view name : names) {
    function_.add(4, name);
    field(11, Message().add(1, name));
  }
  return *this;
}

OnnxGraph& OnnxGraph::node(std::string_view op, const Names& inputs, const Names& outputs,
                           const std::vector<OnnxAttribute>& attributes) {
  Message proto;
  for (const std::string_view name : inputs) proto.add(1, name);
  for (const std::string_view name : outputs) proto.add(2, name);
  const size_t dot = op.rfind('.');
  proto.add(4, op.substr(dot + 1));
  if (dot != std::string_view::npos) proto.add(7, op.substr(0, dot));
  for (const OnnxAttribute& attribute : attributes) proto.add(5, attribute.proto);
  function_.add(7, proto);
  return field(1, proto);
}

OnnxGraph& OnnxGraph::output(std::string_view name) {
  function_.add(5, name);
  return field(12, Message().add(1, name));
}

OnnxGraph& OnnxGraph::field(int number, const Message& message) {
  graph_.add(number, message);
  return *this;
}

Message OnnxGraph::function(std::string_view name) const {
  return Message(function_).add(1, name).add(10, "local");
}

Message OnnxGraph::model(int64_t opset, int64_t ir_version) const {
  return Message().add(1, ir_version).add(7, graph_).add(8, Message().add(2, opset));
}

Graph OnnxGraph::read(const Message& model, const ReadOptions& options) {
  return read_onnx(Bytes::copy_of(model.bytes()), "", options);
}

}  // namespace weft::testing
