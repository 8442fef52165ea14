// Writing ONNX models in tests:
//
//   OnnxGraph graph;
//   graph.input("x", x).node("Softmax", {"x"}, {"y"}, {{"axis", 1}}).output("y");
//   run_graph(graph.read(/*opset=*/11), {x});
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "graph/read_options.h"

namespace weft::testing {

/// A protocol buffer message, written field by field.
class Message {
 public:
  Message& add(int field, int64_t number);
  Message& add(int field, std::string_view bytes);
  Message& add(int field, const Message& message) { return add(field, message.bytes_); }
  Message& add_float(int field, float number);

  const std::string& bytes() const { return bytes_; }

 private:
  void add_varint(uint64_t number);

  std::string bytes_;
};

/// TensorProto.DataType.
int64_t onnx_data_type(DType dtype);
/// A TensorProto with its name, dtype and shape, but no elements.
Message tensor_header(std::string_view name, DType dtype, const Shape& shape);
Message tensor_proto(std::string_view name, const Tensor& tensor);

class OnnxGraph;

struct OnnxAttribute {
  OnnxAttribute(std::string_view name, const Attribute& value);
  OnnxAttribute(std::string_view name, const Tensor& value);
  OnnxAttribute(std::string_view name, const OnnxGraph& value);
  /// An AttributeProto as it is.
  explicit OnnxAttribute(Message whole) : proto(std::move(whole)) {}

  Message proto;
};

class OnnxGraph {
 public:
  using Names = std::vector<std::string_view>;

  /// Sizes that are not numbers take their names from `dim_names`, by axis.
  OnnxGraph& input(std::string_view name, const ValueType& type, const Names& dim_names = {});
  OnnxGraph& input(std::string_view name, const Tensor& example) {
    return input(name, ValueType::of(example));
  }
  /// Inputs with no stated type, as a subgraph or a function may have.
  OnnxGraph& parameters(const Names& names);
  OnnxGraph& initializer(std::string_view name, const Tensor& tensor) {
    return field(5, tensor_proto(name, tensor));
  }
  /// `op` is "OpType" or "domain.OpType".
  OnnxGraph& node(std::string_view op, const Names& inputs, const Names& outputs,
                  const std::vector<OnnxAttribute>& attributes = {});
  OnnxGraph& output(std::string_view name);
  /// Any field of the GraphProto.
  OnnxGraph& field(int number, const Message& message);

  const Message& proto() const { return graph_; }
  /// A FunctionProto of the domain "local".
  Message function(std::string_view name) const;
  /// A ModelProto.
  Message model(int64_t opset = 21, int64_t ir_version = 10) const;
  Graph read(int64_t opset = 21, const ReadOptions& options = {}) const {
    return read(model(opset), options);
  }
  static Graph read(const Message& model, const ReadOptions& options = {});

 private:
  Message graph_;
  Message function_;
};

}  // namespace weft::testing
