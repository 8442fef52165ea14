#include "tests/graph/import/samediff/writer.h"

#include <algorithm>
#include <map>

#include "graph/load.h"
#include "schema/samediff_generated.h"

namespace weft::testing {
namespace {

namespace fb = samediff::fb;
using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

int64_t type_number(DType dtype) {
  using enum DType;
  const std::map<DType, int64_t> numbers = {
      {kBool, 1},   {kFloat16, 3}, {kFloat32, 5}, {kFloat64, 6}, {kInt8, 7},    {kInt16, 8},    {kInt32, 9},
      {kInt64, 10}, {kUInt8, 11},  {kUInt16, 12}, {kUInt32, 13}, {kUInt64, 14}, {kBFloat16, 17}};
  return numbers.at(dtype);
}

Shape reversed(Shape shape) {
  std::reverse(shape.begin(), shape.end());
  return shape;
}

FlatVariable stored(const Tensor& value, char order, bool big_endian) {
  FlatVariable variable{.type = type_number(value.dtype()), .big_endian = big_endian};
  const Strides strides =
      order == 'c' ? dense_strides(value.shape()) : reversed(dense_strides(reversed(value.shape())));
  variable.shape_info = {value.rank()};
  variable.shape_info.insert(variable.shape_info.end(), value.shape().begin(), value.shape().end());
  variable.shape_info.insert(variable.shape_info.end(), strides.begin(), strides.end());
  variable.shape_info.insert(variable.shape_info.end(), {value.size() == 0 ? 8 : 0, 1, order});
  variable.bytes.resize(value.byte_size());
  const Tensor laid_out = clone(order == 'c' ? value : evaluate("transpose", {value}));
  std::copy_n(laid_out.data<char>(), value.byte_size(), variable.bytes.begin());
  for (auto element = variable.bytes.begin(); big_endian && element != variable.bytes.end();
       element += element_size(value.dtype())) {
    std::reverse(element, element + element_size(value.dtype()));
  }
  return variable;
}

Offset<fb::FlatArray> write_array(FlatBufferBuilder& b, const FlatVariable& variable) {
  if (variable.shape_info.empty()) return {};
  const std::vector<uint8_t> bytes(variable.bytes.begin(), variable.bytes.end());
  return fb::CreateFlatArrayDirect(b, &variable.shape_info, bytes.empty() ? nullptr : &bytes,
                                   static_cast<fb::DType>(variable.type),
                                   variable.big_endian ? fb::ByteOrder::Big : fb::ByteOrder::Little);
}

Offset<fb::FlatVariable> write_variable(FlatBufferBuilder& b, const FlatVariable& variable) {
  return fb::CreateFlatVariable(b, fb::CreateIntPair(b, variable.id.first, variable.id.second),
                                b.CreateString(variable.name), static_cast<fb::DType>(variable.type),
                                variable.shape ? b.CreateVector(*variable.shape) : 0,
                                write_array(b, variable), static_cast<fb::VarType>(variable.kind),
                                b.CreateVectorOfStrings(variable.dependencies));
}

Offset<fb::FlatNode> write_node(FlatBufferBuilder& b, const FlatNode& node,
                                const std::map<std::string, std::pair<int, int>>& ids) {
  std::vector<Offset<fb::IntPair>> inputs;
  for (const std::string& input : node.inputs)
    inputs.push_back(fb::CreateIntPair(b, ids.at(input).first, ids.at(input).second));
  const std::vector frame = {fb::CreateFlatProperties(b, b.CreateString("frameName"), 0, 0, 0,
                                                      b.CreateVectorOfStrings(Names{node.frame}))};
  return fb::CreateFlatNode(
      b, ids.at(node.name).first, b.CreateString(node.name), static_cast<int8_t>(node.family), node.number,
      b.CreateVector(frame), b.CreateVector(inputs), b.CreateVector(node.reals), b.CreateVector(node.ints),
      b.CreateVector(std::vector<uint8_t>(node.flags.begin(), node.flags.end())),
      b.CreateVector(std::vector<int32_t>(node.dimensions.begin(), node.dimensions.end())), 0,
      b.CreateString(node.op), 0, node.scalar.defined() ? write_array(b, stored(node.scalar, 'c', true)) : 0,
      b.CreateVectorOfStrings(node.dependencies));
}

std::string result_name(const std::string& node, size_t index) {
  return index == 0 ? node : str(node, ':', index);
}

}  // namespace

FlatVariable& FlatFile::constant(const std::string& name, const Tensor& value, char order, bool big_endian) {
  FlatVariable& variable = variables_.emplace_back(stored(value, order, big_endian));
  variable.name = name;
  variable.id = {static_cast<int>(variables_.size()), 0};
  return variable;
}

FlatVariable& FlatFile::placeholder(const std::string& name, DType dtype, std::optional<Ints> shape) {
  const std::pair id(static_cast<int>(variables_.size()) + 1, 0);
  return variables_.emplace_back(
      FlatVariable{.name = name, .type = type_number(dtype), .kind = 3, .shape = std::move(shape), .id = id});
}

FlatNode& FlatFile::add(const std::string& name, const Names& inputs, FlatNode node) {
  const int id = static_cast<int>(variables_.size()) + 1;
  for (int i = 0; i < std::ssize(node.types); ++i) {
    variables_.push_back(
        {.name = result_name(name, i), .type = type_number(node.types[i]), .kind = 2, .id = {id, i}});
  }
  node.name = name;
  node.inputs = inputs;
  if (node.op.empty()) node.op = "legacy";
  return nodes_.emplace_front(std::move(node));
}

FlatNode& FlatFile::add(const std::string& name, const std::string& op, const Names& inputs, DType dtype) {
  const Names logic = {"switch", "merge", "loop_cond", "next_iteration", "exit", "enter"};
  const bool is_logic = std::find(logic.begin(), logic.end(), op) != logic.end();
  return add(name, inputs,
             {.op = op,
              .family = is_logic ? Family::kLogic : Family::kCustom,
              .types = std::vector(op == "switch" ? 2 : 1, dtype)});
}

std::string FlatFile::bytes() const {
  FlatBufferBuilder b;
  std::map<std::string, std::pair<int, int>> ids;
  std::vector<Offset<fb::FlatVariable>> variables;
  for (const FlatVariable& variable : variables_) {
    ids[variable.name] = variable.id;
    variables.push_back(write_variable(b, variable));
  }
  std::vector<Offset<fb::FlatNode>> nodes;
  for (const FlatNode& node : nodes_) nodes.push_back(write_node(b, node, ids));
  b.Finish(fb::CreateFlatGraph(b, b.CreateVector(variables), b.CreateVector(nodes),
                               b.CreateVectorOfStrings(losses_)));
  return {reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize()};
}

Graph FlatFile::load(const Names& fetch) const { return load_bytes(bytes(), fetch); }

Tensor FlatFile::run(const std::string& fetch, const std::vector<Tensor>& inputs) const {
  const Graph graph = load({fetch});
  const Tensor plain = run_graph(graph, inputs, false)[0];
  EXPECT_TRUE(close(run_graph(graph, inputs)[0], plain));
  return plain;
}

Graph load_bytes(const std::string& bytes, const Names& fetch) {
  return load_graph(Bytes(bytes.data(), std::ssize(bytes)), "", {.fetch = fetch});
}

std::vector<Tensor> run_op_all(const FlatNode& node, const std::vector<Tensor>& inputs) {
  FlatFile with_constants;
  FlatFile with_placeholders;
  FlatFile without_rank;
  Names names;
  for (const Tensor& input : inputs) {
    const std::string& name = names.emplace_back(str("x", names.size()));
    with_constants.constant(name, input);
    with_placeholders.placeholder(name, input.dtype(), Ints(input.rank(), -1));
    if (names.size() == 1) {
      without_rank.placeholder(name, input.dtype(), std::nullopt);
    } else {
      without_rank.constant(name, input);
    }
  }
  with_constants.add("y", names, node);
  with_placeholders.add("y", names, node);
  without_rank.add("y", names, node);
  Names fetch;
  for (size_t i = 0; i < node.types.size(); ++i) fetch.push_back(result_name("y", i));
  const std::vector<Tensor> results = run_graph(with_constants.load(fetch), {}, false);
  for (const FlatFile* file : {&with_placeholders, &without_rank}) {
    const Graph graph = file->load(fetch);
    std::vector<Tensor> fed;
    fed.reserve(graph.inputs.size());
    for (const GraphInput& input : graph.inputs) fed.push_back(inputs[std::stoul(input.name.substr(1))]);
    const std::vector<Tensor> again = run_graph(graph, fed);
    for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(close(again[i], results[i])) << node.op;
  }
  return results;
}

}  // namespace weft::testing
