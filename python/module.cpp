// weft._native. The package's public names are in weft/__init__.py, and their types in weft/_native.pyi.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "python/device_array.h"
#include "python/runner.h"
#include "runtime/capi/handles.h"
#include "runtime/capi/plugin.h"

namespace weft::python {
namespace {

using namespace nb::literals;

// A model, and the contexts that its own `run` uses: as many as threads have needed at once.
class LoadedModel {
 public:
  explicit LoadedModel(weft_model* handle) : handle_(handle, weft_model_free) {}

  const weft_model& handle() const { return *handle_; }
  std::unique_ptr<Runner> make_runner() const {
    return std::make_unique<Runner>(handle_->model, handle_->memory_cap);
  }

  // The GIL guards `spare_`.
  nb::dict run(nb::handle inputs, std::optional<double> timeout, std::optional<intptr_t> cuda_stream) {
    require(handle_->model->graph().state_count == 0,
            "this model keeps state from run to run; expected it to be run through model.context()");
    if (spare_.empty()) spare_.push_back(make_runner());
    std::unique_ptr<Runner> runner = std::move(spare_.back());
    spare_.pop_back();
    const auto put_back = [this](std::unique_ptr<Runner>* used) { spare_.push_back(std::move(*used)); };
    const std::unique_ptr<std::unique_ptr<Runner>, decltype(put_back)> guard(&runner, put_back);
    nb::dict outputs = runner->run(inputs, timeout, cuda_stream);
    runner->synchronize();  // Or its failure would go to whoever has this Runner next.
    return outputs;
  }

 private:
  std::unique_ptr<weft_model, void (*)(weft_model*)> handle_;
  std::vector<std::unique_ptr<Runner>> spare_;
};

void keep_warning(void* list, const char* message) {
  static_cast<std::vector<std::string>*>(list)->emplace_back(message);
}

// `source` is a file's name if `is_path`, and else its contents.
std::unique_ptr<LoadedModel> load(const nb::bytes& source, bool is_path, int threads,
                                  const std::string& device, const std::vector<std::string>& fetch,
                                  uint32_t flags, int64_t memory_cap,
                                  const std::vector<std::string>& streamed,
                                  const std::vector<int64_t>& time_axes, int64_t chunk) {
  std::vector<const char*> names;
  for (const std::string& name : fetch) names.push_back(name.c_str());
  std::vector<weft_stream_input> stream;
  for (size_t i = 0; i < streamed.size(); ++i) stream.push_back({streamed[i].c_str(), time_axes.at(i)});
  std::vector<std::string> warnings;
  const weft_load_options options = {.struct_size = sizeof(weft_load_options),
                                     .flags = flags,
                                     .threads = threads,
                                     .device = device.c_str(),
                                     .fetch = names.data(),
                                     .fetch_count = names.size(),
                                     .log = keep_warning,
                                     .log_user_data = &warnings,
                                     .memory_cap = memory_cap,
                                     .stream = stream.data(),
                                     .stream_count = stream.size(),
                                     .chunk = chunk};
  const char* bytes = source.c_str();
  const size_t size = source.size();
  weft_model* handle = nullptr;
  {
    const nb::gil_scoped_release released;
    const weft_status status = is_path ? weft_model_load(bytes, &options, &handle)
                                       : weft_model_load_memory(bytes, size, &options, &handle);
    if (status != WEFT_OK) throw Error(static_cast<ErrorCode>(status), weft_last_error());
  }
  handle->log = {};
  auto model = std::make_unique<LoadedModel>(handle);
  warn(warnings);
  return model;
}

nb::list describe(const std::vector<capi::ValueDescription>& values) {
  nb::list result;
  for (const capi::ValueDescription& value : values) {
    const weft_value_info& info = value.info;
    nb::list shape;
    for (int axis = 0; axis < info.rank; ++axis) {
      const std::string_view name = info.dim_names[axis];
      shape.append(info.shape[axis] >= 0 ? nb::cast(info.shape[axis])
                   : name.empty()        ? nb::none()
                                         : nb::object(to_python(name)));
    }
    result.append(nb::module_::import_("weft").attr("ValueInfo")(
        to_python(info.name), weft_dtype_name(info.dtype),
        info.rank < 0 ? nb::none() : nb::object(nb::tuple(shape)), info.optional != 0, info.sequence != 0));
  }
  return result;
}

nb::dict metadata(const LoadedModel& model) {
  nb::dict result;
  for (const auto& [key, value] : model.handle().model->graph().metadata) {
    result[to_python(key)] = to_python(value);
  }
  return result;
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type =
        nb::module_::import_("weft._errors").attr("BY_STATUS")[nb::int_(static_cast<int>(error.code()))];
    PyErr_SetObject(type.ptr(), to_python(error.what()).ptr());
  }
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // They would be printed for a model that is still referenced at exit.
  nb::register_exception_translator(translate_error);
  module.attr("VERSION") = str(WEFT_VERSION_MAJOR, '.', WEFT_VERSION_MINOR, '.', WEFT_VERSION_PATCH).c_str();
  module.def("load", load);
  module.def("load_plugin", [](const nb::bytes& path) { load_plugin(path.c_str()); });

  DeviceArray::declare(module);
  nb::class_<Runner>(module, "Context",
                     "One caller's memory, plans and state. Use it from one thread at a time.")
      .def("run", &Runner::run, "inputs"_a.none() = nb::none(), nb::kw_only(), "timeout"_a = nb::none(),
           "cuda_stream"_a = nb::none())
      .def("synchronize",
           [](Runner& self) {
             self.idle_context();
             self.synchronize();
           })
      .def("link_state", &Runner::link_state, "output"_a, "input"_a)
      .def("reset_state", [](Runner& self) { self.idle_context().reset_state(); })
      .def("save_state",
           [](Runner& self) {
             const std::string saved = self.idle_context().save_state();
             return nb::bytes(saved.data(), saved.size());
           })
      .def(
          "restore_state",
          [](Runner& self, const nb::bytes& saved) {
            self.idle_context().restore_state({saved.c_str(), saved.size()});
          },
          "saved"_a)
      .def(
          "set_seed", [](Runner& self, uint64_t seed) { self.idle_context().set_seed(seed); }, "seed"_a)
      .def("cancel", &Runner::cancel)
      .def("trim", [](Runner& self) { self.idle_context().trim(); })
      .def_prop_ro("memory_in_use",
                   [](Runner& self) { return self.idle_context().allocator().bytes_in_use(); });

  nb::class_<LoadedModel>(module, "Model", "A loaded graph. Any number of threads may run it at once.")
      .def("run", &LoadedModel::run, "inputs"_a.none() = nb::none(), nb::kw_only(), "timeout"_a = nb::none(),
           "cuda_stream"_a = nb::none())
      .def("context", &LoadedModel::make_runner)
      .def_prop_ro("inputs", [](const LoadedModel& self) { return describe(self.handle().inputs); })
      .def_prop_ro("outputs", [](const LoadedModel& self) { return describe(self.handle().outputs); })
      .def_prop_ro("metadata", metadata);
}

}  // namespace weft::python
