#include "tools/cli/inputs/input_flags.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "graph/import/onnx/onnx.h"
#include "graph/io/lookalikes.h"
#include "graph/io/npy.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/type_lists.h"
#include "os/paths.h"
#include "tools/arrays/npz.h"
#include "tools/arrays/wav.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/random_inputs.h"

namespace weft::cli {
namespace {

int declared_sample_rate(const Graph& graph) {
  int rate = 0;
  for (const auto& [key, value] : graph.metadata) {
    if (key == "sample_rate") std::from_chars(value.data(), value.data() + value.size(), rate);
  }
  return rate;
}

// [frames], [channels, frames] or [1, channels, frames]; or [frames, channels] if the type says so.
Tensor arranged(const Tensor& samples, const ValueType& type) {
  const int64_t channels = samples.dim(0);
  const int rank = type.ranked ? type.rank() : channels == 1 ? 1 : 2;
  if (rank <= 1) {
    require(channels == 1, "the sound has ", channels,
            " channels, and the input takes one; mix it down first");
    return samples.view({samples.dim(1)}, {samples.stride(1)});
  }
  const bool channels_last =
      type.ranked && type.dims.back() == channels && !(type.dims[rank - 2] == channels);
  const Tensor matrix = densified(channels_last ? samples.permuted({1, 0}) : samples);
  Shape shape = Shape::filled(rank - 2, 1);
  shape.append(matrix.shape());
  return matrix.reshaped(shape);
}

int64_t count_infinities(const Tensor& tensor) {
  return std::ranges::count_if(to_floats(tensor), [](double number) { return std::isinf(number); });
}

// Rounding a float is what was asked for, but a changed index or count is a different input.
Tensor cast_input(const Tensor& tensor, DType dtype) {
  require(!kComplexTypes.contains(tensor.dtype()) || kComplexTypes.contains(dtype), "it is ", tensor.dtype(),
          ", and ", dtype, " has no imaginary part; save the real part or the magnitude");
  Tensor result = evaluate("cast", {tensor}, {{"dtype", dtype}});
  if (kFloatTypes.contains(dtype) && kOrderedTypes.contains(tensor.dtype())) {
    require(count_infinities(result) == count_infinities(tensor), "it has values too large for ", dtype);
  }
  if (kIntegerTypes.contains(dtype) && kOrderedTypes.contains(tensor.dtype())) {
    require(to_floats(result) == to_floats(tensor), "it has values that ", dtype, " cannot hold");
  }
  return result;
}

class FileReader {
 public:
  FileReader(const Model& model, const ModelFlags& flags, bool cast)
      : model_(model), flags_(flags), cast_(cast) {
    inputs_.flags = &flags;
    inputs_.tensors.resize(model.graph().caller_inputs().size());
    inputs_.sample_rate = declared_sample_rate(model.graph());
    for (size_t index = 0; index < inputs_.tensors.size(); ++index) {
      if (std::string key = npz_key(name_of(index)); key != name_of(index))
        by_npz_key_.try_emplace(std::move(key), index);
    }
  }

  Inputs take() { return std::move(inputs_); }

  // Both a name and a path may hold '='.
  void read(const std::string& argument) {
    for (size_t sign = argument.find('='); sign != std::string::npos; sign = argument.find('=', sign + 1)) {
      if (const std::optional<size_t> index = find(argument.substr(0, sign))) {
        read_path(argument.substr(sign + 1), index);
        return;
      }
    }
    if (argument.find('=') == std::string::npos || file_kind(argument) != FileKind::kAbsent) {
      read_path(argument, std::nullopt);
    } else {
      refuse_unknown(argument.substr(0, argument.find('=')));
    }
  }

 private:
  const std::string& name_of(size_t index) const { return model_.graph().inputs[index].name; }

  std::optional<size_t> find(const std::string& name) const {
    if (const std::optional<size_t> index = model_.find_input(name)) return index;
    const auto found = by_npz_key_.find(name);
    return found != by_npz_key_.end() ? std::optional(found->second) : std::nullopt;
  }

  // --fetch drops the inputs that it does not need, so then an unknown name may be one of those.
  void refuse_unknown(std::string_view name) const {
    if (flags_.fetch().empty()) model_.input_index(name);
  }

  // Null if --fetch has left none.
  std::optional<size_t> sole_input() const {
    std::vector<size_t> required;
    std::vector<std::string_view> names;
    for (size_t index = 0; index < inputs_.tensors.size(); ++index) {
      if (is_required(model_, index)) required.push_back(index);
      names.push_back(name_of(index));
    }
    if (required.size() == 1) return required[0];
    if (names.size() == 1) return 0;
    if (names.empty() && !flags_.fetch().empty()) return std::nullopt;
    throw UsageError(str("the model has ", counted(std::ssize(names), "input"), " (", quote_all(names),
                         "); say which is meant, as in -i NAME=FILE"));
  }

  void read_path(const std::string& path, std::optional<size_t> index) {
    const Bytes bytes = read_file(path, /*copy=*/true);
    with_context([&] { return printable(path); },
                 [&] {
                   if (is_npz(bytes)) {
                     read_archive(read_npz(bytes, flags_.limits()), index);
                   } else if (const std::optional<size_t> target = index ? index : sole_input()) {
                     set(*target, read_array(bytes, path, model_.input_type(*target)));
                   }
                 });
  }

  void read_archive(const std::vector<NamedTensor>& arrays, std::optional<size_t> index) {
    // numpy.savez(file, x) calls x "arr_0".
    if (!index && arrays.size() == 1 && arrays[0].name == "arr_0" && !find("arr_0")) index = sole_input();
    std::vector<std::string_view> names;
    for (const auto& [name, tensor] : arrays) {
      names.push_back(name);
      const std::optional<size_t> named = find(name);
      if (index && (arrays.size() == 1 || named == index)) {
        set(*index, tensor);
        return;
      }
      if (!index) named ? set(*named, tensor) : refuse_unknown(name);
    }
    if (index) fail("the archive has no array named ", quote(name_of(*index)), "; it has ", quote_all(names));
  }

  Tensor read_array(const Bytes& bytes, const std::string& path, const ValueType& type) {
    if (is_npy(bytes)) return read_npy(bytes, type.dtype);
    if (is_wav(bytes)) {
      const Sound sound = read_wav(bytes, type.dtype);
      const int declared = declared_sample_rate(model_.graph());
      require(declared == 0 || declared == sound.sample_rate, "the sound is sampled at ", sound.sample_rate,
              " Hz, and the model is made for ", declared, " Hz; resample it first");
      inputs_.sample_rate = sound.sample_rate;
      return arranged(sound.samples, type);
    }
    // Protocol buffers have no signature.
    if (extension_of(path) == ".pb") return read_onnx_value(bytes, type);
    fail_for_content(bytes.text(), "a .npy, .npz, .wav or ONNX .pb file");
  }

  void set(size_t index, const Tensor& tensor) {
    const ValueType& type = model_.input_type(index);
    if (inputs_.tensors[index].defined())
      throw UsageError(str("input ", quote(name_of(index)), " is given twice"));
    inputs_.tensors[index] = tensor;
    if (tensor.dtype() == type.dtype || tensor.kind() != ValueKind::kTensor) return;
    if (!cast_) {
      fail("input ", quote(name_of(index)), " is ", tensor, "; expected ", model_.describe(type),
           ". Save it as ", type.dtype, ", or pass --cast to convert it");
    }
    inputs_.tensors[index] = with_context([&] { return str("input ", quote(name_of(index))); },
                                          [&] { return cast_input(tensor, type.dtype); });
  }

  const Model& model_;
  const ModelFlags& flags_;
  bool cast_;
  std::unordered_map<std::string, size_t> by_npz_key_;  // The inputs whose names an archive has to encode.
  Inputs inputs_;
};

}  // namespace

void Inputs::bind(Context& context) const {
  flags->cap_memory(context);
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (tensors[index].defined()) context.set_input(index, tensors[index]);
  }
}

std::vector<Tensor> Inputs::outputs_of(const std::shared_ptr<const Model>& model) const {
  const std::unique_ptr<Context> context = flags->make_context(model);
  bind(*context);
  context->run();
  std::vector<Tensor> outputs;
  while (outputs.size() < model->graph().caller_outputs().size())
    outputs.push_back(context->output(outputs.size()));
  return outputs;
}

void InputFlags::declare(Flags& flags) {
  flags.group("Inputs");
  flags.repeated("-i,--input [NAME=]FILE", files_,
                 "A .npy, .wav or .pb file, or a .npz of inputs by name; repeatable");
  flags.repeated("--shape NAME=1x3x224x224", shapes_,
                 "The shape of a random input, or a named size: batch=8");
  flags.flag("--cast", cast_, "Convert inputs to the dtypes that the model declares");
}

Inputs InputFlags::gather(const Model& model, const ModelFlags& flags, bool fill_all) const {
  const Allocator::Scope scope(flags.allocator());
  FileReader reader(model, flags, cast_);
  for (const std::string& argument : files_) reader.read(argument);
  Inputs inputs = reader.take();
  add_random_inputs(model, shapes_, fill_all, flags.seed(), inputs.tensors);
  return inputs;
}

bool is_required(const Model& model, size_t input) {
  return !model.graph().inputs[input].default_value.defined() && !model.input_type(input).optional;
}

std::string describe_inputs(const Model& model, const Inputs& inputs) {
  constexpr size_t kMostShown = 6;
  std::vector<std::string> parts;
  for (size_t index = 0; index < inputs.tensors.size(); ++index) {
    const Tensor& tensor = inputs.tensors[index];
    if (tensor.defined()) parts.push_back(str(printable(model.graph().inputs[index].name), ' ', tensor));
  }
  if (parts.size() > kMostShown) {
    parts[kMostShown - 1] = str("and ", parts.size() - kMostShown + 1, " more");
    parts.resize(kMostShown);
  }
  return parts.empty() ? "none" : joined(parts);
}

}  // namespace weft::cli
