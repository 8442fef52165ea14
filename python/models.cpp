#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "os/atomic_file.h"
#include "python/declarations.h"
#include "python/device_array.h"
#include "python/runner.h"
#include "runtime/profiler.h"

namespace weft::python {
namespace {

using namespace nb::literals;

// A model, and the contexts that its own `run` uses: as many as threads have needed at once.
class LoadedModel {
 public:
  LoadedModel(weft_model* handle, nb::object log) : handle_(handle, weft_model_free), log_(std::move(log)) {}

  const weft_model& handle() const { return *handle_; }
  std::unique_ptr<Runner> make_runner() const {
    return std::make_unique<Runner>(handle_->model, handle_->memory_cap, log_);
  }

  // The GIL guards `spare_`.
  nb::dict run(nb::handle inputs, nb::handle outputs, std::optional<double> timeout,
               std::optional<intptr_t> cuda_stream) {
    require(handle_->model->graph().state_count == 0,
            "this model keeps state from run to run; expected it to be run through model.context()");
    if (spare_.empty()) spare_.push_back(make_runner());
    std::unique_ptr<Runner> runner = std::move(spare_.back());
    spare_.pop_back();
    const auto put_back = [this](std::unique_ptr<Runner>* used) { spare_.push_back(std::move(*used)); };
    const std::unique_ptr<std::unique_ptr<Runner>, decltype(put_back)> guard(&runner, put_back);
    nb::dict results = runner->run(inputs, outputs, timeout, cuda_stream);
    runner->synchronize();  // Or its failure would go to whoever has this Runner next.
    return results;
  }

 private:
  std::unique_ptr<weft_model, void (*)(weft_model*)> handle_;
  nb::object log_;
  std::vector<std::unique_ptr<Runner>> spare_;
};

void keep_warning(void* list, const char* message) {
  static_cast<std::vector<std::string>*>(list)->emplace_back(message);
}

// `source` is a Graph, a file's contents, or else its path.
std::unique_ptr<LoadedModel> load(nb::handle source, int threads, const std::string& device,
                                  const std::vector<std::string>& fetch, uint32_t flags, int64_t memory_cap,
                                  const std::vector<std::pair<std::string, int64_t>>& streamed, int64_t chunk,
                                  nb::handle cache_dir, int64_t cache_bytes, const nb::object& log) {
  const std::vector<const char*> names = pointers_to(fetch);
  std::vector<weft_stream_input> stream;
  for (const auto& [name, axis] : streamed) stream.push_back({name.c_str(), axis});
  const std::string cache_folder = cache_dir.is_none() ? "" : path_of(cache_dir);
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
                                     .chunk = chunk,
                                     .cache_dir = cache_folder.c_str(),
                                     .cache_bytes = cache_bytes};
  weft_model* handle = nullptr;
  if (nb::isinstance<weft_graph>(source)) {
    check(weft_model_create(nb::cast<weft_graph*>(source), &options, &handle));
  } else if (nb::bytes contents; nb::try_cast(source, contents)) {
    const std::string_view bytes(contents.c_str(), contents.size());
    const nb::gil_scoped_release released;
    check(weft_model_load_memory(bytes.data(), bytes.size(), &options, &handle));
  } else {
    const std::string path = path_of(source);
    const nb::gil_scoped_release released;
    check(weft_model_load(path.c_str(), &options, &handle));
  }
  handle->log = {};
  auto model = std::make_unique<LoadedModel>(handle, log);
  warn(warnings, log);
  return model;
}

nb::object shape_of(int32_t rank, const int64_t* sizes, const char* const* names) {
  nb::list shape;
  for (int axis = 0; axis < rank; ++axis) {
    const std::string_view name = names[axis];
    shape.append(sizes[axis] >= 0 ? nb::cast(sizes[axis])
                 : name.empty()   ? nb::none()
                                  : nb::object(to_python(name)));
  }
  return rank < 0 ? nb::none() : nb::object(nb::tuple(shape));
}

nb::list describe(const std::vector<capi::ValueDescription>& values) {
  nb::list result;
  for (const capi::ValueDescription& value : values) {
    const weft_value_info& info = value.info;
    result.append(nb::module_::import_("weft").attr("ValueInfo")(
        to_python(info.name), weft_dtype_name(info.dtype), shape_of(info.rank, info.shape, info.dim_names),
        info.optional != 0, info.sequence != 0));
  }
  return result;
}

// What weft.onnxruntime needs beyond a ValueInfo.
nb::list describe_as_stated(const std::vector<capi::ValueDescription>& values) {
  nb::list result;
  for (const capi::ValueDescription& value : values) {
    const weft_value_info& info = value.info;
    result.append(nb::make_tuple(shape_of(info.stated_rank, info.stated_shape, info.stated_dim_names),
                                 info.has_default != 0,
                                 info.map_keys != nullptr ? weft_dtype_name(info.map_keys->dtype) : ""));
  }
  return result;
}

template <class Pairs>
nb::dict dictionary_of(const Pairs& pairs) {
  nb::dict result;
  for (const auto& [key, value] : pairs) result[to_python(key)] = to_python(value);
  return result;
}

nb::list profile(const LoadedModel& model, nb::handle inputs, double duration, nb::handle trace) {
  Profiler profiler(model.handle().model->graph());
  const std::unique_ptr<Runner> runner = model.make_runner();
  runner->with_inputs(inputs, [&](Context& context) {
    context.run();
    const double end = now() + duration;
    do profiler.run(context);
    while (now() < end);
  });
  if (!trace.is_none()) write_file(path_of(trace), profiler.trace());
  nb::list kernels;
  for (const KernelProfile& kernel : profiler.results()) {
    kernels.append(nb::module_::import_("weft").attr("KernelTime")(
        to_python(kernel.node->name), kernel.op->name, kernel.shapes, kernel.device, kernel.seconds,
        kernel.flops, kernel.bytes));
  }
  return kernels;
}

DeviceArray view_on_device(const LoadedModel& model, intptr_t address, std::string_view dtype,
                           const Ints& shape) {
  require(model.handle().model->gpu() != nullptr,
          "the memory is on a GPU, but the model runs on the CPU alone");
  return {Tensor(parse_dtype(dtype), Shape(shape), as_pointer(address)), model.handle().model,
          kDefaultStream};
}

void declare_context(nb::module_& module) {
  nb::class_<Runner>(module, "Context",
                     "One caller's memory, plans and state. Use it from one thread at a time.")
      .def("run", &Runner::run, "inputs"_a.none() = nb::none(), nb::kw_only(),
           "outputs"_a.none() = nb::none(), "timeout"_a = nb::none(), "cuda_stream"_a = nb::none())
      .def("synchronize",
           [](Runner& self) {
             self.idle_context();
             self.synchronize();
           })
      .def(
          "prepare",
          [](Runner& self, nb::handle inputs) { self.with_inputs(inputs, [](Context& c) { c.prepare(); }); },
          "inputs"_a.none() = nb::none())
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
      .def_prop_ro("peak_memory", [](Runner& self) { return self.idle_context().allocator().peak_bytes(); })
      .def_prop_ro("memory_in_use",
                   [](Runner& self) { return self.idle_context().allocator().bytes_in_use(); });
}

}  // namespace

void declare_models(nb::module_& module) {
  module.def("load", load, "source"_a, nb::kw_only(), "threads"_a, "device"_a, "fetch"_a, "flags"_a,
             "memory_cap"_a, "stream"_a, "chunk"_a, "cache_dir"_a.none(), "cache_bytes"_a, "log"_a.none());
  declare_context(module);
  nb::class_<LoadedModel>(module, "Model", "A loaded graph. Any number of threads may run it at once.")
      .def("run", &LoadedModel::run, "inputs"_a.none() = nb::none(), nb::kw_only(),
           "outputs"_a.none() = nb::none(), "timeout"_a = nb::none(), "cuda_stream"_a = nb::none())
      .def("profile", profile, "inputs"_a.none() = nb::none(), nb::kw_only(), "duration"_a = 1.0,
           "trace"_a.none() = nb::none())
      .def("context", &LoadedModel::make_runner)
      .def("_view_on_device", view_on_device)
      .def_prop_ro("inputs", [](const LoadedModel& self) { return describe(self.handle().inputs); })
      .def_prop_ro("outputs", [](const LoadedModel& self) { return describe(self.handle().outputs); })
      .def_prop_ro(
          "metadata",
          [](const LoadedModel& self) { return dictionary_of(self.handle().model->graph().metadata); })
      .def_prop_ro("_stated_inputs",
                   [](const LoadedModel& self) { return describe_as_stated(self.handle().inputs); })
      .def_prop_ro("_stated_outputs",
                   [](const LoadedModel& self) { return describe_as_stated(self.handle().outputs); })
      .def_prop_ro("_provenance", [](const LoadedModel& self) {
        return dictionary_of(self.handle().model->graph().annotations.provenance);
      });
}

}  // namespace weft::python
