#include <algorithm>
#include <unordered_map>

#include "graph/builder.h"
#include "graph/format/container.h"
#include "graph/format/stored_graph.h"
#include "graph/format/weft_file.h"
#include "graph/limit_checks.h"
#include "graph/rebuild.h"
#include "ops/core/pointwise_program.h"
#include "ops/core/registry.h"
#include "ops/core/strings.h"
#include "ops/core/tensor/allocator.h"
#include "schema/weft_generated.h"

namespace weft {
namespace {

static_assert(static_cast<int>(schema::DType::MAX) + 1 == kDTypeCount);

template <class T>
using List = flatbuffers::Vector<T>;
template <class T>
using Tables = List<flatbuffers::Offset<T>>;

template <class T>
uint32_t size_of(const List<T>* list) {
  return list != nullptr ? list->size() : 0;
}

// The nodes that the values named in `fetch` depend on; or all, if a name is unknown or there is none.
std::vector<bool> needed_nodes(const schema::Graph& graph, const std::vector<std::string>& fetch) {
  std::vector<bool> all(graph.nodes()->size(), true);
  if (fetch.empty() || graph.state_count() > 0) return all;
  std::unordered_map<std::string_view, int64_t> numbers;
  int64_t count = 0;
  for (const auto* output : *graph.outputs()) numbers.emplace(output->name()->string_view(), output->value());
  for (const auto* input : *graph.inputs()) numbers.emplace(input->name()->string_view(), count++);
  for (const auto* constant : *graph.constants()) numbers.emplace(constant->name()->string_view(), count++);
  for (const auto* node : *graph.nodes()) {
    for (const auto* name : *node->outputs()) numbers.emplace(name->string_view(), count++);
  }

  std::vector<bool> wanted(count);
  const auto want = [&](int64_t number) {
    if (number >= 0 && number < count) wanted[number] = true;
  };
  for (const std::string& name : fetch) {
    if (!numbers.contains(name)) return all;
    want(numbers[name]);
  }
  std::vector<bool> needed(all.size());
  for (uint32_t index = graph.nodes()->size(); index-- > 0;) {
    const schema::Node& node = *graph.nodes()->Get(index);
    for (uint32_t output = 0; output < node.outputs()->size(); ++output) {
      if (wanted[--count]) needed[index] = true;
    }
    if (!needed[index]) continue;
    for (const int32_t input : *node.inputs()) want(input);
    for (uint32_t i = 0; i < size_of(node.attributes()); ++i) {
      const schema::Attribute& attribute = *node.attributes()->Get(i);
      if (attribute.kind() == schema::AttributeKind::Fed) want(attribute.integer());
    }
  }
  return needed;
}

// Trusts nothing: the verifier vouches for the buffer's offsets, and GraphBuilder checks each node anew.
class GraphDecoder {
 public:
  GraphDecoder(Bytes buffer, Bytes weights, const ReadOptions& options, bool packed)
      : buffer_(std::move(buffer)),
        weights_(std::move(weights)),
        options_(options),
        packed_(packed),
        unread_bytes_(buffer_.size()) {}

  Graph decode() {
    graphs_ = verified_model().graphs();
    require(graphs_->size() > 0, "the file holds no graph");
    decoded_.resize(graphs_->size());
    return read_graph(graphs_->size() - 1, packed_ ? std::vector<std::string>() : options_.fetch);
  }

 private:
  using Values = std::vector<ValueId>;  // By number in the file.

  struct Subgraph {
    std::shared_ptr<const Graph> graph;
    int64_t nodes = 0;   // With those of its own subgraphs.
    int64_t height = 0;  // Likewise.
  };

  const schema::Model& verified_model() const {
    require(buffer_.text().size() < FLATBUFFERS_MAX_BUFFER_SIZE, "the graph section is larger than 2 GiB");
    flatbuffers::Verifier::Options limits;
    limits.max_tables = static_cast<flatbuffers::uoffset_t>(buffer_.size() / sizeof(flatbuffers::soffset_t));
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(buffer_.data()), buffer_.size(), limits);
    require(schema::VerifyModelBuffer(verifier), "the file is damaged: its graph is not a valid FlatBuffer");
    return *schema::GetModel(buffer_.data());
  }

  Graph read_graph(uint32_t position, const std::vector<std::string>& fetch) {
    const schema::Graph& stored = *graphs_->Get(position);
    Graph graph;
    graph.prepared = packed_;
    graph.stays_mapped = true;
    GraphBuilder builder(graph);
    Values values;
    for (const auto* input : *stored.inputs()) values.push_back(add_input(builder, *input));
    for (const auto* constant : *stored.constants()) {
      const std::string name = text(constant->name());
      values.push_back(with_context([&] { return str("constant ", quote(name)); },
                                    [&] { return builder.constant(read_data(*constant->data()), name); }));
    }
    const std::vector<bool> needed = needed_nodes(stored, fetch);
    check_node_count(node_count_ += std::count(needed.begin(), needed.end(), true), options_.limits);
    for (uint32_t index = 0; index < needed.size(); ++index) {
      const schema::Node& node = *stored.nodes()->Get(index);
      const std::vector<std::string> names = texts(node.outputs());
      Values outputs(names.size(), kNoValue);
      if (needed[index]) {
        outputs = builder.add_node(read_node(node, values, position), static_cast<int>(names.size())).outputs;
        for (size_t i = 0; i < names.size(); ++i) builder.set_name(outputs[i], names[i]);
      }
      values.insert(values.end(), outputs.begin(), outputs.end());
    }
    for (const auto* output : *stored.outputs()) {
      const ValueId value = value_at(values, output->value());
      if (value != kNoValue) builder.output(text(output->name()), value);
    }
    require(stored.state_count() == 0 || depth_ == 0,
            "a subgraph declares state; only the outermost graph may");
    declare_state(graph, stored.state_count());
    for (uint32_t i = 0; i < size_of(stored.metadata()); ++i) {
      const schema::Property& property = *stored.metadata()->Get(i);
      graph.metadata.emplace_back(text(property.key()), text(property.value()));
    }
    read_annotations(stored, graph);
    return graph;
  }

  void read_annotations(const schema::Graph& stored, Graph& graph) {
    for (uint32_t i = 0; i < size_of(stored.provenance()); ++i) {
      const schema::Property& property = *stored.provenance()->Get(i);
      graph.annotations.provenance.emplace(text(property.key()), text(property.value()));
    }
    for (uint32_t i = 0; i < size_of(stored.stated_shapes()); ++i) {
      const schema::StatedShape& entry = *stored.stated_shapes()->Get(i);
      Annotations::StatedShape stated{shape(entry.sizes()), texts(entry.dim_names())};
      stated.names.resize(stated.sizes.size());
      graph.annotations.stated_shapes.emplace(text(entry.name()), std::move(stated));
    }
    for (uint32_t i = 0; i < size_of(stored.map_keys()); ++i) {
      const schema::Constant& keys = *stored.map_keys()->Get(i);
      declare_map(graph, text(keys.name()), read_data(*keys.data()));
    }
  }

  ValueId add_input(GraphBuilder& builder, const schema::Input& stored) {
    GraphInput input;
    input.name = text(stored.name());
    ValueType type;
    const auto read = [&] {
      const DType dtype = dtype_of_stored(static_cast<int>(stored.dtype()));
      type = stored.shape() != nullptr ? ValueType(dtype, dims_of_stored(shape(stored.shape())))
                                       : ValueType(dtype);
      if (stored.sequence()) type.kind = ValueKind::kSequence;
      type.optional = stored.optional();
      input.dim_names = texts(stored.dim_names());
      if (stored.default_value() != nullptr) {
        input.default_value = read_data(*stored.default_value());
      }
      if (stored.advised_shape() != nullptr) input.advised_shape = shape(stored.advised_shape());
      input.capacity = stored.capacity();
      require(input.capacity >= 0, "its capacity is ", input.capacity, "; expected a length");
    };
    with_context([&] { return str("input ", quote(input.name)); }, read);
    return builder.input(std::move(input), type);
  }

  Node read_node(const schema::Node& stored, const Values& values, uint32_t position) {
    Node node;
    node.name = text(stored.name());
    const auto read = [&] {
      const std::string op = text(stored.op());
      node.op = packed_ ? &get_op(op) : &get_public_op(op);
      for (const int32_t input : numbers(stored.inputs())) {
        node.inputs.push_back(input == kNoValue ? kNoValue : value_at(values, input));
      }
      node.attrs = read_attributes(*node.op, stored, values, /*may_hold_programs=*/packed_);
      for (const uint32_t subgraph : numbers(stored.subgraphs())) {
        require(subgraph < position, "subgraph ", subgraph, " does not come before the graph that uses it");
        node.subgraphs.push_back(read_subgraph(subgraph));
      }
      node.device = text(stored.device());
      check_device_name(node.device);
      node.fused_from = texts(stored.fused_from());
    };
    with_context([&] { return str("node ", quote(node.name)); }, read);
    return node;
  }

  // A subgraph is decoded once, but counts against the limits at every use.
  std::shared_ptr<const Graph> read_subgraph(uint32_t position) {
    Subgraph& subgraph = decoded_[position];
    if (subgraph.graph) {
      node_count_ = checked_add(node_count_, subgraph.nodes);
      check_node_count(node_count_, options_.limits);
      reach(depth_ + subgraph.height);
      return subgraph.graph;
    }
    const int64_t nodes_before = node_count_;
    const int64_t deepest_before = std::exchange(deepest_, 0);
    reach(++depth_);
    subgraph.graph = std::make_shared<const Graph>(read_graph(position, {}));
    subgraph.height = deepest_ - --depth_;
    subgraph.nodes = node_count_ - nodes_before;
    reach(deepest_before);
    return subgraph.graph;
  }

  void reach(int64_t depth) {
    check_nesting(depth, options_.limits);
    deepest_ = std::max(deepest_, depth);
  }

  // NOLINTBEGIN(misc-no-recursion): the steps of a program hold no programs
  Attributes read_attributes(const OpDef& op, const schema::Node& stored, const Values& values,
                             bool may_hold_programs) {
    check_attribute_count(op, size_of(stored.attributes()));
    Attributes attrs;
    for (uint32_t i = 0; i < size_of(stored.attributes()); ++i) {
      const schema::Attribute& attribute = *stored.attributes()->Get(i);
      const bool is_program = may_hold_programs && attribute.program() != nullptr;
      attrs.set(text(attribute.name()),
                is_program ? read_program(*attribute.program()) : read_attribute(attribute, values));
    }
    return attrs;
  }

  Attribute read_program(const schema::Program& stored) {
    std::vector<DType> inputs;
    for (const schema::DType dtype : numbers(stored.inputs()))
      inputs.push_back(dtype_of_stored(static_cast<int64_t>(dtype)));
    std::vector<Tensor> literals;
    for (uint32_t i = 0; i < size_of(stored.literals()); ++i)
      literals.push_back(read_data(*stored.literals()->Get(i)));
    std::vector<PointwiseProgram::Step> steps;
    for (uint32_t i = 0; i < size_of(stored.steps()); ++i) {
      const schema::Node& step = *stored.steps()->Get(i);
      const OpDef& op = get_op(text(step.op()));
      steps.push_back({&op, numbers(step.inputs()),
                       read_attributes(op, step, {}, /*may_hold_programs=*/false), text(step.name())});
    }
    return std::make_shared<const PointwiseProgram>(std::move(inputs), std::move(literals), std::move(steps),
                                                    numbers(stored.outputs()));
  }
  // NOLINTEND(misc-no-recursion)

  Attribute read_attribute(const schema::Attribute& stored, const Values& values) {
    using Kind = schema::AttributeKind;
    switch (stored.kind()) {
      case Kind::Bool: return stored.integer() != 0;
      case Kind::Int: return stored.integer();
      case Kind::DType: return dtype_of_stored(stored.integer());
      case Kind::Fed: return Fed{value_at(values, stored.integer())};
      case Kind::String: return text(stored.text());
      case Kind::Ints: return numbers(stored.ints());
      case Kind::Floats: return numbers(stored.floats());
      case Kind::Float:
        require(size_of(stored.floats()) == 1, "a float attribute holds ", size_of(stored.floats()),
                " numbers");
        return numbers(stored.floats())[0];
      case Kind::Program: break;
    }
    fail(ErrorCode::kUnsupported, "unknown kind of attribute ", static_cast<int>(stored.kind()));
  }

  Tensor read_data(const schema::Data& stored) {
    const DType dtype = dtype_of_stored(static_cast<int>(stored.dtype()));
    std::vector<Tensor> tensors;
    for (const auto* elements : *stored.tensors()) tensors.push_back(read_elements(*elements, dtype));
    if (stored.kind() == schema::ValueKind::Sequence) return Tensor::sequence(dtype, std::move(tensors));
    if (stored.kind() == schema::ValueKind::Nothing) return Tensor::nothing(dtype);
    require(stored.kind() == schema::ValueKind::Tensor && tensors.size() == 1, "expected one tensor");
    return tensors[0];
  }

  Tensor read_elements(const schema::Elements& stored, DType dtype) {
    if (dtype == DType::kString) {
      const std::vector<std::string> strings = texts(stored.strings());
      return from_strings(shape(stored.shape()),
                          std::vector<std::string_view>(strings.begin(), strings.end()));
    }
    if (const auto* bytes = stored.bytes()) {
      consume(bytes->size());
      return Bytes(bytes->data(), bytes->size()).tensor(dtype, shape(stored.shape()));
    }
    require(stored.offset() % kAlignment == 0, "its offset is ", stored.offset(), "; expected a multiple of ",
            kAlignment);
    return weights_.tensor(dtype, shape(stored.shape()), stored.offset());
  }

  static ValueId value_at(const Values& values, int64_t number) {
    require(number >= 0 && number < std::ssize(values), "value ", number, " is read before it is made");
    return values[number];
  }

  Shape shape(const List<int64_t>* stored) { return Shape(numbers(stored)); }

  // By bytes, since the verifier lets 64-bit elements be misaligned.
  template <class T>
  std::vector<T> numbers(const List<T>* stored) {
    consume(size_of(stored) * sizeof(T));
    std::vector<T> copy(size_of(stored));
    if (!copy.empty()) std::memcpy(copy.data(), stored->Data(), copy.size() * sizeof(T));
    return copy;
  }

  std::string text(const flatbuffers::String* stored) {
    if (stored == nullptr) return "";
    consume(stored->size() + sizeof(flatbuffers::uoffset_t));
    return stored->str();
  }

  std::vector<std::string> texts(const Tables<flatbuffers::String>* stored) {
    std::vector<std::string> copy;
    for (uint32_t i = 0; i < size_of(stored); ++i) copy.push_back(text(stored->Get(i)));
    return copy;
  }

  // Tables may point at one large list many times over, and so make a small file fill all memory.
  void consume(size_t bytes) {
    unread_bytes_ -= static_cast<int64_t>(bytes);
    require(unread_bytes_ >= 0, "the file is damaged: its graph holds more than its size allows");
  }

  Bytes buffer_;
  Bytes weights_;
  const ReadOptions& options_;
  bool packed_;
  int64_t unread_bytes_;
  const Tables<schema::Graph>* graphs_ = nullptr;
  std::vector<Subgraph> decoded_;
  int64_t node_count_ = 0;
  int64_t depth_ = 0;
  int64_t deepest_ = 0;
};

// Whether `fetch` asks for the graph's outputs and no less. If so, puts them in its order.
bool serves(Graph& graph, const std::vector<std::string>& fetch) {
  if (fetch.empty()) return true;
  std::unordered_map<std::string, ValueId> unasked;
  for (const GraphOutput& output : graph.caller_outputs()) unasked.emplace(output.name, output.value);
  std::vector<GraphOutput> outputs;
  for (const std::string& name : fetch) {
    const auto output = unasked.extract(name);
    if (output.empty()) return false;
    outputs.push_back({name, output.mapped()});
  }
  outputs.insert(outputs.end(), graph.next_state().begin(), graph.next_state().end());
  graph.outputs = std::move(outputs);
  return unasked.empty();
}

// A packed graph only saves time, so whatever is wrong with it is a warning.
std::optional<Graph> read_packed(const Bytes& file, const FileHeader& header, const ReadOptions& options) {
  try {
    require(header.packing_key == packing_key(),
            "they were made by another build of Weft or for another CPU");
    const Bytes weights = file.slice(header.weights.offset, header.weights.size + header.packed_weights.size);
    return GraphDecoder(verified_section(file, header.packed_graph, "packed graph"), weights, options, true)
        .decode();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory) throw;
    if (options.warnings != nullptr) {
      options.warnings->push_back(
          str("the packed weights are ignored: ", error.what(), "; `weft convert --pack` renews them"));
    }
    return std::nullopt;
  }
}

}  // namespace

Graph read_weft(const Bytes& file, const ReadOptions& options) {
  // FlatBuffers and kernels both count on the file's alignment.
  if (reinterpret_cast<uintptr_t>(file.data()) % kAlignment != 0) {
    return read_weft(Bytes::copy_of(file.text()), options);
  }
  const FileHeader header = read_header(file);
  if (options.use_packed && header.packed_graph.size > 0) {
    std::optional<Graph> packed = read_packed(file, header, options);
    if (packed && serves(*packed, options.fetch)) return std::move(*packed);
  }
  const Bytes weights = file.slice(header.weights.offset, header.weights.size);
  Graph graph = GraphDecoder(verified_section(file, header.graph, "graph"), weights, options, false).decode();
  if (!options.fetch.empty()) select_outputs(graph, options.fetch);
  return graph;
}

}  // namespace weft
