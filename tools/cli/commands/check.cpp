#include <algorithm>
#include <filesystem>
#include <set>

#include "graph/import/onnx/onnx.h"
#include "os/paths.h"
#include "tools/arrays/npz.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/model_flags.h"
#include "tools/cli/reports/difference.h"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

struct Case {
  std::string label;
  fs::path folder;
  fs::path model;
  std::vector<fs::path> data_sets;  // ONNX's test_data_set_* folders.
};

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator first(folder, error);
  if (error) fail(ErrorCode::kIo, "cannot list the folder ", quote(folder.string()), ": ", error.message());
  std::vector<fs::path> entries(fs::begin(first), fs::end(first));
  std::sort(entries.begin(), entries.end());
  return entries;
}

// Beside a model.onnx, a model.onnx.data or a model.py is no model. Alone, any model.* is.
std::vector<fs::path> models_among(std::vector<fs::path> entries) {
  std::erase_if(entries,
                [](const fs::path& entry) { return entry.stem() != "model" || fs::is_directory(entry); });
  const auto foreign = [](const fs::path& entry) {
    const std::string extension = extension_of(entry.string());
    return extension != ".weft" && extension != ".json" && extension != ".onnx" && extension != ".fb";
  };
  if (!std::all_of(entries.begin(), entries.end(), foreign)) std::erase_if(entries, foreign);
  return entries;
}

// A folder with only part of a case is a case too, so that it fails instead of going unnoticed.
std::vector<Case> find_cases(const std::vector<std::string>& roots) {
  std::vector<Case> cases;
  std::set<fs::path> seen;  // Symbolic links may form a loop.
  std::vector<fs::path> pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const fs::path folder = std::move(pending.back());
    pending.pop_back();
    const std::vector<fs::path> entries = sorted_entries(folder);
    if (!seen.insert(fs::canonical(folder)).second) continue;
    std::vector<fs::path> data_sets;
    for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
      if (!fs::is_directory(*entry)) continue;
      const bool data_set = entry->filename().string().starts_with("test_data_set_");
      (data_set ? data_sets : pending).push_back(*entry);
    }
    std::reverse(data_sets.begin(), data_sets.end());
    if (data_sets.empty() && !fs::exists(folder / "expected.npz") && !fs::exists(folder / "inputs.npz"))
      continue;
    std::vector<fs::path> models = models_among(entries);
    if (models.empty()) models.emplace_back();
    for (const fs::path& model : models) {
      cases.push_back({(models.size() > 1 ? model : folder).string(), folder, model, data_sets});
    }
  }
  return cases;
}

std::vector<std::string> numbered_files(const fs::path& folder, std::string_view prefix) {
  std::vector<std::string> paths;
  for (fs::path path; fs::exists(path = folder / str(prefix, paths.size(), ".pb"));)
    paths.push_back(path.string());
  return paths;
}

Tensor read_proto(const std::string& path, const ValueType& type) {
  const Bytes bytes = read_file(path);
  return with_context([&] { return printable(path); }, [&] { return read_onnx_value(bytes, type); });
}

class Check final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.arguments("DIR", folders_, "Folders to search for cases, at any depth");
    tolerance_.declare(flags);
    flags.flag("-q,--quiet", quiet_, "Leave out the cases that pass");
    model_flags_.declare_running(flags);
    flags.examples(
        "  weft check cases/\n"
        "A case is a folder with model.*, expected.npz (whose keys name the values to compute) and perhaps\n"
        "inputs.npz; or with model.onnx and test_data_set_*/. Each gets a line: pass, WRONG or REFUSED.");
  }

  int run() override {
    model_flags_.model_options();  // Wrong usage is not a refusal.
    const std::vector<Case> cases = find_cases(folders_);
    if (cases.empty()) {
      fail("no case in ", printable(joined(folders_)),
           "; expected folders with model.* and expected.npz, or with model.onnx and test_data_set_0/");
    }
    size_t wrong = 0;
    size_t refused = 0;
    for (const Case& test : cases) {
      std::string verdict = "WRONG  ";
      std::string reason;
      try {
        const Progress progress(str("checking ", printable(test.label)));
        reason = mismatch_in(test);
        wrong += reason.empty() ? 0 : 1;
      } catch (const std::exception& error) {
        verdict = "REFUSED";
        reason = error.what();
        std::replace(reason.begin(), reason.end(), '\n', ' ');
        ++refused;
      }
      if (!reason.empty()) print_line(verdict, ' ', printable(test.label), ": ", printable(reason));
      if (reason.empty() && !quiet_) print_line("pass    ", printable(test.label));
    }
    print_line(cases.size() - wrong - refused, " of ", counted(std::ssize(cases), "case"), " passed, ", wrong,
               " wrong, ", refused, " refused");
    return wrong + refused == 0 ? kSuccess : kFailure;
  }

 private:
  // These three return "" if the case passes.
  std::string mismatch_in(const Case& test) const {
    require(!test.model.empty(), "the folder has no model.*");
    if (test.data_sets.empty()) return mismatch_with_archives(test);
    const std::shared_ptr<const Model> model = load(test, {});
    for (const fs::path& data_set : test.data_sets) {
      const std::string mismatch = mismatch_with_protos(model, data_set);
      if (!mismatch.empty())
        return test.data_sets.size() > 1 ? str(data_set.filename().string(), ": ", mismatch) : mismatch;
    }
    return "";
  }

  std::string mismatch_with_archives(const Case& test) const {
    const std::vector<NamedTensor> expected = read_archive(test.folder / "expected.npz");
    require(!expected.empty(), "expected.npz holds no array");
    std::vector<std::string> fetch;
    for (const NamedTensor& array : expected) fetch.push_back(array.name);
    const std::unique_ptr<Context> context = model_flags_.make_context(load(test, fetch));
    if (fs::exists(test.folder / "inputs.npz")) {
      const Allocator::Scope scope(model_flags_.allocator());
      for (const auto& [name, tensor] : read_archive(test.folder / "inputs.npz")) {
        if (const auto index = context->model().find_input(name)) context->set_input(*index, tensor);
      }
    }
    model_flags_.cap_memory(*context);
    context->run();
    for (const auto& [name, tensor] : expected) {
      const Difference difference = find_difference(context->output(name), tensor, tolerance_);
      if (difference.matters()) return str(quote(name), ' ', difference.complaint);
    }
    return "";
  }

  std::string mismatch_with_protos(const std::shared_ptr<const Model>& model,
                                   const fs::path& data_set) const {
    const Graph& graph = model->graph();
    const std::vector<std::string> inputs = numbered_files(data_set, "input_");
    const std::vector<std::string> outputs = numbered_files(data_set, "output_");
    require(outputs.size() == graph.caller_outputs().size() && !outputs.empty(), data_set.filename().string(),
            " has ", counted(std::ssize(outputs), "output file"), ", and the model ",
            counted(std::ssize(graph.caller_outputs()), "output"));
    const std::unique_ptr<Context> context = model_flags_.make_context(model);
    // Inputs with defaults have files only if all inputs do.
    size_t used = 0;
    for (size_t index = 0; index < graph.caller_inputs().size() && used < inputs.size(); ++index) {
      if (inputs.size() < graph.caller_inputs().size() && graph.inputs[index].default_value.defined())
        continue;
      const Allocator::Scope scope(model_flags_.allocator());
      context->set_input(index, read_proto(inputs[used++], model->input_type(index)));
    }
    require(used == inputs.size(), "the model has no input for ", used < inputs.size() ? inputs[used] : "");
    model_flags_.cap_memory(*context);
    context->run();
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Tensor expected = read_proto(outputs[index], model->output_type(index));
      const Difference difference = find_difference(context->output(index), expected, tolerance_);
      if (difference.matters()) return str(quote(graph.outputs[index].name), ' ', difference.complaint);
    }
    return "";
  }

  std::shared_ptr<const Model> load(const Case& test, const std::vector<std::string>& fetch) const {
    return model_flags_.prepare(model_flags_.read_to_run(test.model.string(), fetch),
                                model_flags_.model_options());
  }

  std::vector<NamedTensor> read_archive(const fs::path& path) const {
    const Bytes bytes = read_file(path.string());
    return with_context([&] { return path.filename().string(); },
                        [&] { return read_npz(bytes, model_flags_.limits()); });
  }

  std::vector<std::string> folders_;
  Tolerance tolerance_;
  bool quiet_ = false;
  ModelFlags model_flags_;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace weft::cli
