#include "os/fork.h"
#include "runtime/capi/background_run.h"
#include "runtime/capi/boundary.h"
#include "runtime/capi/dlpack.h"
#include "runtime/capi/handles.h"
#include "runtime/device/gpu.h"

namespace weft::capi {

enum class Flight : uint8_t { kNone, kOnThread, kOnStream };

}  // namespace weft::capi

struct weft_context {
  explicit weft_context(const weft_model& model)
      : context(model.model), log(model.log), linked(model.outputs.size()) {}
  weft_context(const weft_context&) = delete;
  weft_context& operator=(const weft_context&) = delete;

  ~weft_context() {
    context.interrupt().cancel();
    abandon_inherited_thread();
  }

  // In a forked child the parent's thread does not exist, and can be neither joined nor destroyed.
  void abandon_inherited_thread() {
    if (background_generation == weft::process_generation()) return;
    [[maybe_unused]] const auto* inherited = background.release();
  }

  weft::Context context;
  weft::capi::Log log;
  std::vector<bool> linked;  // By output.
  std::string saved_state;
  weft::capi::Flight flight = weft::capi::Flight::kNone;
  uint32_t background_generation = 0;
  std::unique_ptr<weft::capi::BackgroundRun> background;
};

namespace weft::capi {
namespace {

// Runs `work` on a context that no asynchronous run is using.
template <class Work>
weft_status when_idle(weft_context* handle, const Work& work) {
  return guarded([&] {
    require(non_null(handle, "context")->flight == Flight::kNone,
            "a run is in flight; expected weft_context_wait first");
    work(handle->context);
  });
}

// What `make` gives for the input or output of this name, if the model can reach it.
template <class Make>
Located binding(const Context& context, std::string_view what, const char* name, const Make& make) {
  return with_context([&] { return str(what, ' ', quote(name)); },
                      [&] {
                        Located located = make();
                        check_reachable(located, context.model());
                        return located;
                      });
}

int32_t gpu_of(const Context& context) {
  return context.model().gpu() != nullptr ? context.model().gpu()->ordinal() : 0;
}

}  // namespace
}  // namespace weft::capi

using namespace weft;
using namespace weft::capi;

weft_status weft_context_create(const weft_model* model, weft_context** context) {
  return guarded([&] {
    *non_null(context, "context") = nullptr;
    auto handle = std::make_unique<weft_context>(*non_null(model, "model"));
    if (model->memory_cap > 0) handle->context.allocator().set_cap(model->memory_cap);
    *context = handle.release();
  });
}

void weft_context_free(weft_context* context) { delete context; }

weft_status weft_context_bind_input(weft_context* context, const char* name, const weft_tensor* tensor) {
  return when_idle(context, [&](Context& c) {
    const size_t index = c.model().input_index(non_null(name, "name"));
    if (tensor == nullptr) return c.clear_input(index);
    const Located input = binding(c, "input", name, [&] { return to_located(*tensor); });
    c.set_input(index, input.tensor, input.memory);
    context->log.write(c.take_warnings());
  });
}

weft_status weft_context_bind_output(weft_context* context, const char* name, const weft_tensor* tensor) {
  return when_idle(context, [&](Context& c) {
    const size_t index = c.model().output_index(non_null(name, "name"));
    if (tensor == nullptr) return c.bind_output(index, {});
    const Located output = binding(c, "output", name, [&] { return to_located(*tensor); });
    c.bind_output(index, output.tensor, output.memory);
  });
}

weft_status weft_context_place_output(weft_context* context, const char* name, int32_t device_type) {
  return when_idle(context, [&](Context& c) {
    c.leave_output_in(c.model().output_index(non_null(name, "name")), to_memory(device_type));
  });
}

weft_status weft_context_prepare(weft_context* context) {
  return when_idle(context, [&](Context& c) {
    c.interrupt().clear();
    c.prepare();
    context->log.write(c.take_warnings());
  });
}

weft_status weft_context_run(weft_context* context) {
  return when_idle(context, [&](Context& c) {
    c.interrupt().clear();
    c.run();
    context->log.write(c.take_warnings());
  });
}

weft_status weft_context_run_async(weft_context* context, void* cuda_stream) {
  return when_idle(context, [&](Context& c) {
    c.interrupt().clear();
    if (cuda_stream != nullptr || c.binds_device_memory()) {
      c.run_on(cuda_stream);
      context->flight = Flight::kOnStream;
      return;
    }
    if (context->background_generation != process_generation()) {
      context->abandon_inherited_thread();
      context->background = std::make_unique<BackgroundRun>(c);
      context->background_generation = process_generation();
    }
    context->background->start();
    context->flight = Flight::kOnThread;
  });
}

weft_status weft_context_wait(weft_context* context) {
  return guarded([&] {
    const Flight flight = non_null(context, "context")->flight;
    require(flight != Flight::kNone, "no run is in flight; expected weft_context_run_async first");
    require(flight == Flight::kOnStream || context->background_generation == process_generation(),
            "the run in flight belongs to the parent process");
    context->flight = Flight::kNone;
    flight == Flight::kOnStream ? context->context.synchronize() : context->background->wait();
    context->log.write(context->context.take_warnings());
  });
}

weft_status weft_context_cancel(weft_context* context) {
  return guarded([&] { non_null(context, "context")->context.interrupt().cancel(); });
}

weft_status weft_context_set_timeout(weft_context* context, double seconds) {
  return when_idle(context, [&](Context& c) { c.interrupt().set_timeout(seconds); });
}

weft_status weft_context_output(weft_context* context, const char* name, weft_tensor* tensor) {
  return when_idle(context, [&](const Context& c) {
    const size_t index = c.model().output_index(non_null(name, "name"));
    const Tensor& output = c.output(index);
    *non_null(tensor, "tensor") =
        with_context([&] { return str("output ", quote(name)); },
                     [&] { return from_tensor(output, c.output_memory(index), gpu_of(c)); });
  });
}

weft_status weft_context_bind_dlpack(weft_context* context, const char* name,
                                     DLManagedTensorVersioned* tensor) {
  Located input;
  const weft_status taken = guarded([&] { input = from_dlpack(tensor); });
  if (taken != WEFT_OK) return taken;
  return when_idle(context, [&](Context& c) {
    binding(c, "input", non_null(name, "name"), [&] { return input; });
    c.set_input(name, input.tensor, input.memory);
    context->log.write(c.take_warnings());
  });
}

weft_status weft_context_output_dlpack(weft_context* context, const char* name,
                                       DLManagedTensorVersioned** tensor) {
  return when_idle(context, [&](const Context& c) {
    *non_null(tensor, "tensor") = nullptr;
    const size_t index = c.model().output_index(non_null(name, "name"));
    const Tensor& output = c.output(index);
    if (!output.owner())
      fail("output ", quote(name), " is bound to your own memory, which Weft cannot hand over");
    const bool read_by_next_run = context->linked[index];
    *tensor = to_dlpack({output, c.output_memory(index), gpu_of(c)}, read_by_next_run);
  });
}

weft_status weft_context_link_state(weft_context* context, const char* output, const char* input) {
  return when_idle(context, [&](Context& c) {
    const size_t index = c.model().output_index(non_null(output, "output"));
    c.link_state(index, c.model().input_index(non_null(input, "input")));
    context->linked[index] = true;
  });
}

weft_status weft_context_reset_state(weft_context* context) {
  return when_idle(context, [](Context& c) { c.reset_state(); });
}

weft_status weft_context_save_state(weft_context* context, const void** data, size_t* size) {
  return when_idle(context, [&](Context& c) {
    non_null(data, "data");
    non_null(size, "size");
    context->saved_state = c.save_state();
    *data = context->saved_state.data();
    *size = context->saved_state.size();
  });
}

weft_status weft_context_restore_state(weft_context* context, const void* data, size_t size) {
  return when_idle(context, [&](Context& c) {
    c.restore_state({static_cast<const char*>(non_null(data, "data")), size});
  });
}

weft_status weft_context_set_seed(weft_context* context, uint64_t seed) {
  return when_idle(context, [&](Context& c) { c.set_seed(seed); });
}

weft_status weft_context_set_memory_cap(weft_context* context, int64_t bytes) {
  return when_idle(context, [&](Context& c) {
    require(bytes >= 0, "the memory cap is ", bytes, "; expected a number of bytes, or 0 for none");
    c.allocator().set_cap(bytes > 0 ? bytes : INT64_MAX / 4);
  });
}

weft_status weft_context_memory(weft_context* context, int64_t* in_use, int64_t* peak) {
  return when_idle(context, [&](Context& c) {
    if (in_use != nullptr) *in_use = c.allocator().bytes_in_use();
    if (peak != nullptr) *peak = c.allocator().peak_bytes();
  });
}

weft_status weft_context_trim(weft_context* context) {
  return when_idle(context, [&](Context& c) {
    c.trim();
    std::string().swap(context->saved_state);
  });
}
