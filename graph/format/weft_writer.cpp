#include <array>
#include <cstring>
#include <map>
#include <unordered_map>

#include "graph/format/container.h"
#include "graph/format/stored_graph.h"
#include "graph/format/weft_file.h"
#include "ops/core/copy.h"
#include "ops/core/pointwise_program.h"
#include "ops/core/strings.h"
#include "ops/core/tensor/allocator.h"
#include "os/atomic_file.h"
#include "schema/weft_generated.h"

namespace weft {
namespace {

using flatbuffers::Offset;

// Loading reads short index tensors, so they lie in the graph and no page of the weights is touched.
constexpr int64_t kLargestInlineBytes = 512;
constexpr size_t kLargestGraphBytes = size_t{1} << 30;  // Well inside FlatBuffers' 2 GiB.

constexpr std::array<char, kWeightsAlignment> kZeros{};

std::string_view padding(int64_t size, int64_t alignment) {
  return {kZeros.data(), static_cast<size_t>(round_up(size, alignment) - size)};
}

// Gives each large tensor its place in the file, without copying it.
class WeightLayout {
 public:
  int64_t offset_of(const Tensor& tensor) {
    const auto [entry, added] = offsets_.try_emplace({tensor.bytes(), tensor.byte_size()}, size_);
    if (added) {
      kept_.push_back(tensor.owner());
      pieces_.push_back(Bytes(tensor.bytes(), tensor.byte_size()).text());
      pieces_.push_back(padding(tensor.byte_size(), kAlignment));
      size_ = checked_add(size_, round_up(tensor.byte_size(), kAlignment));
    }
    return entry->second;
  }

  /// What was placed since the last call.
  std::vector<std::string_view> take_pieces() { return std::exchange(pieces_, {}); }

 private:
  std::map<std::pair<const std::byte*, int64_t>, int64_t> offsets_;
  std::vector<std::shared_ptr<const Storage>> kept_;
  std::vector<std::string_view> pieces_;
  int64_t size_ = 0;
};

class GraphEncoder {
 public:
  GraphEncoder(WeightLayout& weights, bool packed) : weights_(weights), packed_(packed) {}

  std::string encode(const Graph& graph) {
    add_graph(graph);
    schema::FinishModelBuffer(out_, schema::CreateModelDirect(out_, &graphs_));
    return std::string(Bytes(out_.GetBufferPointer(), out_.GetSize()).text());
  }

 private:
  using Numbers = std::vector<int32_t>;  // The number in the file of each ValueId.

  uint32_t add_graph(const Graph& graph) {
    if (const auto known = positions_.find(&graph); known != positions_.end()) return known->second;
    Numbers numbers(graph.values.size(), kNoValue);
    int32_t next = 0;
    const auto inputs = list(graph.inputs, [&](const GraphInput& input) {
      numbers[input.value] = next++;
      return add_input(input, graph.values[input.value].type);
    });
    std::vector<Offset<schema::Constant>> constants;
    for (size_t id = 0; id < graph.values.size(); ++id) {
      const Value& value = graph.values[id];
      if (!value.constant.defined()) continue;
      numbers[id] = next++;
      constants.push_back(schema::CreateConstant(out_, text(value.name), add_data(value.constant)));
    }
    const auto nodes = list(graph.nodes, [&](const Node& node) {
      for (const ValueId output : node.outputs) numbers[output] = next++;
      return add_node(graph, node, numbers);
    });
    const auto outputs = list(graph.outputs, [&](const GraphOutput& output) {
      return schema::CreateOutput(out_, text(output.name), numbers[output.value]);
    });
    const auto add_property = [&](const auto& entry) {
      return schema::CreateProperty(out_, text(entry.first), text(entry.second));
    };
    const auto metadata = list(graph.metadata, add_property);
    const auto provenance = list(graph.annotations.provenance, add_property);
    const auto shapes = list(graph.annotations.stated_shapes, [&](const auto& entry) {
      return schema::CreateStatedShape(out_, text(entry.first), vector<int64_t>(entry.second.sizes),
                                       texts(entry.second.names));
    });
    const auto keys = list(graph.annotations.map_keys, [&](const auto& entry) {
      return schema::CreateConstant(out_, text(entry.first), add_data(entry.second));
    });
    graphs_.push_back(schema::CreateGraph(out_, inputs, out_.CreateVector(constants), nodes, outputs,
                                          metadata, static_cast<uint32_t>(graph.state_count), provenance,
                                          shapes, keys));
    return positions_[&graph] = static_cast<uint32_t>(graphs_.size() - 1);
  }

  Offset<schema::Input> add_input(const GraphInput& input, const ValueType& type) {
    return schema::CreateInput(out_, text(input.name), static_cast<schema::DType>(type.dtype),
                               type.ranked ? vector<int64_t>(stored_shape(type.dims)) : 0,
                               texts(input.dim_names), type.kind == ValueKind::kSequence, type.optional,
                               input.default_value.defined() ? add_data(input.default_value) : 0,
                               input.advised_shape ? vector<int64_t>(*input.advised_shape) : 0,
                               input.capacity);
  }

  Offset<schema::Node> add_node(const Graph& graph, const Node& node, const Numbers& numbers) {
    if (!packed_) check_storable(node);
    const auto inputs =
        list(node.inputs, [&](ValueId id) { return id == kNoValue ? kNoValue : numbers[id]; });
    const auto outputs = list(node.outputs, [&](ValueId id) { return text(graph.values[id].name); });
    const auto attributes =
        list(node.attrs, [&](const auto& named) { return add_attribute(named, numbers); });
    const auto subgraphs = list(node.subgraphs, [&](const auto& subgraph) { return add_graph(*subgraph); });
    return schema::CreateNode(out_, text(node.op->name), text(node.name), inputs, outputs, attributes,
                              subgraphs, text(node.device), texts(node.fused_from));
  }

  Offset<schema::Attribute> add_attribute(const NamedAttribute& named, const Numbers& numbers) {
    using Kind = schema::AttributeKind;
    const Attribute& value = named.value;
    const auto add = [&](Kind kind, auto... content) {
      return schema::CreateAttribute(out_, text(named.name), kind, content...);
    };
    switch (value.type()) {
      case AttrType::kBool: return add(Kind::Bool, value.as_bool() ? 1 : 0);
      case AttrType::kInt: return add(Kind::Int, value.as_int());
      case AttrType::kDType: return add(Kind::DType, static_cast<int64_t>(value.as_dtype()));
      case AttrType::kInts: return add(Kind::Ints, 0, vector<int64_t>(value.as_ints()));
      case AttrType::kFloat: return add(Kind::Float, 0, 0, vector<double>(Floats{value.as_float()}));
      case AttrType::kFloats: return add(Kind::Floats, 0, 0, vector<double>(value.as_floats()));
      case AttrType::kString: return add(Kind::String, 0, 0, 0, text(value.as_string()));
      case AttrType::kProgram: return add(Kind::Program, 0, 0, 0, 0, add_program(value.as_program()));
      default: return add(Kind::Fed, numbers[value.fed_value()]);
    }
  }

  Offset<schema::Program> add_program(const PointwiseProgram& program) {
    std::vector<schema::DType> inputs(program.input_count());
    for (int i = 0; i < program.input_count(); ++i) inputs[i] = static_cast<schema::DType>(program.dtype(i));
    const auto literals = list(program.literals(), [&](const Tensor& literal) { return add_data(literal); });
    const auto steps = list(program.steps(), [&](const PointwiseProgram::Step& step) {
      const auto attributes = list(step.attrs, [&](const auto& named) { return add_attribute(named, {}); });
      return schema::CreateNode(out_, text(step.op->name), text(step.origin), vector<int>(step.operands),
                                texts({}), attributes);
    });
    return schema::CreateProgram(out_, vector<schema::DType>(inputs), literals, steps,
                                 vector<int>(program.outputs()));
  }

  Offset<schema::Data> add_data(const Tensor& value) {
    std::span<const Tensor> tensors;
    if (value.kind() == ValueKind::kTensor) tensors = {&value, 1};
    if (value.kind() == ValueKind::kSequence) tensors = value.items();
    const auto elements =
        list(tensors, [&](const Tensor& tensor) { return add_elements(densified(tensor)); });
    return schema::CreateData(out_, static_cast<schema::ValueKind>(value.kind()),
                              static_cast<schema::DType>(value.dtype()), elements);
  }

  Offset<schema::Elements> add_elements(const Tensor& tensor) {
    const auto shape = vector<int64_t>(tensor.shape());
    if (tensor.dtype() == DType::kString) {
      const auto strings = list(to_strings(tensor), [&](std::string_view item) { return text(item); });
      return schema::CreateElements(out_, shape, 0, 0, strings);
    }
    if (tensor.byte_size() > kLargestInlineBytes) {
      return schema::CreateElements(out_, shape, 0, weights_.offset_of(tensor));
    }
    return schema::CreateElements(out_, shape,
                                  vector<uint8_t>(std::span(tensor.data<uint8_t>(), tensor.byte_size())));
  }

  template <class Items, class Convert>
  auto list(const Items& items, const Convert& convert)
      -> Offset<flatbuffers::Vector<decltype(convert(*items.begin()))>> {
    std::vector<decltype(convert(*items.begin()))> converted;
    converted.reserve(items.size());
    for (const auto& item : items) converted.push_back(convert(item));
    return out_.CreateVector(converted);
  }

  template <class T>
  Offset<flatbuffers::Vector<T>> vector(std::span<const T> items) {
    check_size(items.size_bytes());
    return out_.CreateVector(items.data(), items.size());
  }

  Offset<flatbuffers::String> text(std::string_view content) {
    check_size(content.size());
    return out_.CreateString(content.data(), content.size());
  }

  Offset<flatbuffers::Vector<Offset<flatbuffers::String>>> texts(const std::vector<std::string>& items) {
    return list(items, [&](const std::string& item) { return text(item); });
  }

  void check_size(size_t bytes) const {
    require(out_.GetSize() + bytes <= kLargestGraphBytes, ErrorCode::kLimit,
            "the graph, without its weights, takes more than ", kLargestGraphBytes, " bytes");
  }

  flatbuffers::FlatBufferBuilder out_;
  std::vector<Offset<schema::Graph>> graphs_;
  std::unordered_map<const Graph*, uint32_t> positions_;
  WeightLayout& weights_;
  bool packed_;
};

// The pieces of the file after its header.
class Body {
 public:
  Section add(const std::vector<std::string_view>& pieces, int64_t alignment) {
    append(padding(size_, alignment));
    const int64_t offset = size_;
    for (const std::string_view piece : pieces) append(piece);
    return {offset, size_ - offset, checksum_of(pieces)};
  }

  void write_to(AtomicFile& file) const {
    for (const std::string_view piece : pieces_) file.write(piece);
  }

 private:
  void append(std::string_view piece) {
    pieces_.push_back(piece);
    size_ += std::ssize(piece);
  }

  std::vector<std::string_view> pieces_;
  int64_t size_ = sizeof(FileHeader);
};

}  // namespace

void write_weft(const Graph& graph, const std::string& path, const Graph* packed) {
  WeightLayout layout;
  const std::string plain_graph = GraphEncoder(layout, false).encode(graph);
  const std::vector<std::string_view> weights = layout.take_pieces();
  const std::string packed_graph = packed != nullptr ? GraphEncoder(layout, true).encode(*packed) : "";

  Body body;
  FileHeader header;
  if (graph.state_count > 0) header.version = kVersionWithState;
  header.graph = body.add({plain_graph}, kAlignment);
  header.packed_graph = body.add({packed_graph}, kAlignment);
  header.weights = body.add(weights, weights.empty() ? kAlignment : kWeightsAlignment);
  header.packed_weights = body.add(layout.take_pieces(), kAlignment);
  header.root_offset = sizeof header + flatbuffers::ReadScalar<uint32_t>(plain_graph.data());
  header.packing_key = packed != nullptr ? packing_key() : 0;
  header.checksum = checksum_of(header);

  AtomicFile file(path);
  file.write(&header, sizeof header);
  body.write_to(file);
  file.commit();
}

}  // namespace weft
