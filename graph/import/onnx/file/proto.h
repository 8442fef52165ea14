// The parts of onnx.proto that the importer reads. Every string is a view of the file. Tensors and types stay
// encoded until they are needed, so that what a run does not need can be of any kind.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/limits.h"

namespace weft::onnx {

using Names = std::vector<std::string_view>;

struct GraphProto;

struct AttributeProto {
  /// AttributeProto.AttributeType.
  enum class Type : uint8_t {
    kUndefined = 0,
    kFloat = 1,
    kInt = 2,
    kString = 3,
    kTensor = 4,
    kGraph = 5,
    kFloats = 6,
    kInts = 7,
    kStrings = 8,
    kSparseTensor = 11,
    kTypeProto = 13,
  };

  std::string_view name;
  /// In a function's body: the attribute of the call whose value this one takes.
  std::string_view reference;
  Type type = Type::kUndefined;
  float real = 0;
  int64_t integer = 0;
  std::string_view bytes;  ///< A string; or an encoded tensor, sparse tensor or type.
  std::vector<double> reals;
  std::vector<int64_t> integers;
  Names strings;
  std::shared_ptr<const GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;  ///< Empty for the default domain, however the file spells it.
  std::string_view overload;
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfo {
  std::string_view name;
  std::string_view type;  ///< An encoded TypeProto.
};

struct Initializer {
  std::string_view name;
  std::string_view message;
  bool sparse = false;
};

struct GraphProto {
  std::string_view name;
  std::string_view description;
  std::vector<NodeProto> nodes;
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;
  Names outputs;
  std::vector<ValueInfo> stated_outputs;
  /// Of a subgraph: the names that it, or a graph within it, takes from outside.
  Names outer_names;
};

/// A version for each domain.
using Opsets = std::vector<std::pair<std::string_view, int64_t>>;

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Opsets opsets;
};

struct ModelProto {
  int64_t ir_version = 0;
  std::string_view producer;
  std::string_view domain;
  std::string_view description;
  std::optional<int64_t> version;
  Opsets opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
};

ModelProto parse_model(std::string_view message, const Limits& limits);

/// A StringStringEntryProto.
std::pair<std::string_view, std::string_view> parse_entry(std::string_view message);

/// The node's name or, if it has none, that of its first named output.
std::string_view label_of(const NodeProto& node);

/// Calls `visit(name)` on all that the node reads: its inputs, and what its subgraphs take from outside.
template <class Visit>
void for_each_name_read(const NodeProto& node, const Visit& visit) {
  for (const std::string_view name : node.inputs) {
    if (!name.empty()) visit(name);
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    for (const std::string_view name : attribute.graph->outer_names) visit(name);
  }
}

}  // namespace weft::onnx
