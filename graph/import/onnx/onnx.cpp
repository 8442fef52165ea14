#include "graph/import/onnx/onnx.h"

#include <algorithm>
#include <unordered_set>

#include "graph/import/onnx/annotate.h"
#include "graph/import/onnx/file/types.h"
#include "graph/import/onnx/idioms.h"
#include "graph/import/onnx/order.h"
#include "graph/import/onnx/scope.h"

namespace weft {
namespace onnx {
namespace {

constexpr int64_t kNewestOpset = 27;
// Before this version of the format, every initializer had to be listed as an input.
constexpr int64_t kFirstIrWithDefaults = 4;
constexpr int64_t kManyDefaultBytes = 1 << 16;

template <class... Pieces>
void warn(const ReadOptions& options, const Pieces&... pieces) {
  if (options.warnings != nullptr) options.warnings->push_back(str(pieces...));
}

class ModelReader {
 public:
  ModelReader(const Bytes& file, const std::string& folder, const ReadOptions& options)
      : options_(options),
        model_(parse_model(file.text(), options.limits)),
        import_{options, model_.opsets, model_.producer, TensorReader(file, folder, options),
                Functions(model_, options.limits)},
        builder_(graph_),
        scope_(import_, model_.graph, builder_) {}

  Graph read() {
    if (scope_.opset() > kNewestOpset) {
      warn(options_, "the model uses opset ", scope_.opset(), "; its ops are read as in opset ",
           kNewestOpset);
    }
    const Names wanted = wanted_names();
    try {
      add_inputs(wanted);
      warn_of_weights_as_inputs();
      const std::vector<ValueId> values = scope_.compute(wanted);
      if (import_.gaps.empty()) {
        for (size_t i = 0; i < wanted.size(); ++i) builder_.output(wanted[i], values[i]);
        annotate(graph_, model_);
        return finish_import(std::move(graph_));
      }
    } catch (Error& error) {
      // To the builder a bad node is a wrong argument. Here it came from the file.
      if (error.code() != ErrorCode::kInvalidArgument) throw;
      throw_error(ErrorCode::kInvalidModel, error.what());
    }
    import_.gaps.report();
  }

 private:
  Names wanted_names() const {
    const Names given =
        options_.fetch.empty() ? model_.graph.outputs : Names(options_.fetch.begin(), options_.fetch.end());
    require(!given.empty(), ErrorCode::kInvalidModel, "the graph has no outputs");
    Names wanted;
    std::unordered_set<std::string_view> seen;
    std::copy_if(given.begin(), given.end(), std::back_inserter(wanted),
                 [&](std::string_view name) { return seen.insert(name).second; });
    return wanted;
  }

  void add_inputs(const Names& wanted) {
    std::unordered_set<std::string_view> needed(wanted.begin(), wanted.end());
    if (!options_.fetch.empty()) {
      for (const NodeProto* node : needed_nodes(model_.graph, wanted)) {
        for_each_name_read(*node, [&](std::string_view name) { needed.insert(name); });
      }
    }
    std::unordered_set<std::string_view> initialized;
    for (const Initializer& initializer : model_.graph.initializers) initialized.insert(initializer.name);
    std::unordered_set<std::string_view> seen;

    for (const ValueInfo& input : model_.graph.inputs) {
      if (!seen.insert(input.name).second) fail("two inputs are named ", quote(input.name));
      const bool has_default = initialized.contains(input.name);
      if (has_default && model_.ir_version < kFirstIrWithDefaults) continue;
      if (!options_.fetch.empty() && !needed.contains(input.name)) continue;
      scope_.bind(input.name, add_input_or_note_gap(input, has_default));
    }
  }

  void warn_of_weights_as_inputs() const {
    int64_t bytes = 0;
    for (const GraphInput& input : graph_.inputs)
      bytes += input.default_value.defined() ? input.default_value.byte_size() : 0;
    if (bytes > kManyDefaultBytes) {
      warn(options_, bytes,
           " bytes of initializers are also listed as inputs, so a run may replace them and they ",
           "cannot be folded or packed; if they are weights, export without listing them");
    }
  }

  ValueId add_input_or_note_gap(const ValueInfo& info, bool has_default) {
    const ValueId initial = has_default ? scope_.value(info.name) : kNoValue;
    if (initial == kBeyondGap) return kBeyondGap;
    const std::string what = str("input ", quote(info.name));
    DeclaredType declared;
    try {
      declared = type_of(info);
    } catch (Error& error) {
      if (error.code() != ErrorCode::kUnsupported) fail(what, ": ", error.what());
      import_.gaps.add(what, "", error.what());
      return kBeyondGap;
    }
    GraphInput input;
    input.name = info.name;
    input.dim_names = std::move(declared.dim_names);
    if (has_default) {
      input.default_value = *builder_.constant_of(initial);
      if (!describes(declared.type, input.default_value)) {
        declared.type = ValueType::of(input.default_value);
        input.dim_names.clear();
      }
    }
    take_as_advice(input, declared.type);
    return builder_.input(std::move(input), declared.type);
  }

  DeclaredType type_of(const ValueInfo& input) const {
    const std::optional<DType> map_values = parse_map_values(input.type);
    const Tensor keys = map_values ? map_keys_of(model_.graph, input.name) : Tensor();
    if (!map_values || !keys.defined()) return parse_type(input.type);
    return {ValueType(*map_values, {Dim::unknown(), keys.size()}), {}};
  }

  // ONNX Runtime holds no run to the names of axes, so files use them loosely, and write 0 for "any size".
  // A vector of no integers is more likely a list of no axes.
  static void take_as_advice(GraphInput& input, ValueType& type) {
    const bool may_be_list = type.dims.size() == 1 && type.dtype == DType::kInt64;
    const auto is_free = [&](Dim size) {
      return size == 0 && !may_be_list && !input.default_value.defined();
    };
    const bool has_names = std::ranges::any_of(input.dim_names, [](auto& name) { return !name.empty(); });
    if (!has_names && std::ranges::none_of(type.dims, is_free)) return;
    input.advised_shape.emplace();
    for (Dim& size : type.dims) {
      input.advised_shape->push_back(size.known() ? size.value() : -1);
      if (is_free(size)) size = Dim::unknown();
    }
  }

  static bool describes(const ValueType& type, const Tensor& tensor) {
    if (!type.plain() || type.dtype != tensor.dtype()) return false;
    return !type.ranked || std::equal(type.dims.begin(), type.dims.end(), tensor.shape().begin(),
                                      tensor.shape().end(), [](Dim a, Dim b) { return !differs(a, b); });
  }

  const ReadOptions& options_;
  ModelProto model_;
  Import import_;
  Graph graph_;
  GraphBuilder builder_;
  Scope scope_;
};

}  // namespace
}  // namespace onnx

Graph read_onnx(const Bytes& file, const std::string& folder, const ReadOptions& options) {
  return onnx::ModelReader(file, folder, options).read();
}

}  // namespace weft
