#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "python/arrays.h"
#include "runtime/context.h"

namespace weft::python {

/// A Context that takes and gives dictionaries of arrays. It runs without the GIL, and answers Ctrl-C.
class Runner {
 public:
  Runner(const std::shared_ptr<const Model>& model, int64_t memory_cap);

  /// With a `cuda_stream`, the run takes its place there, and leaves its outputs on the GPU.
  nb::dict run(nb::handle inputs, std::optional<double> timeout, std::optional<intptr_t> cuda_stream);
  /// Waits for such a run, and throws its failure.
  void synchronize();
  void link_state(std::string_view output, std::string_view input);
  void cancel() { context_.interrupt().cancel(); }
  /// Fails if another thread is running it.
  Context& idle_context();

 private:
  void bind(nb::handle name, nb::handle value, intptr_t cuda_stream);
  void place_outputs(bool on_device);
  void run_without_gil(std::optional<intptr_t> cuda_stream);
  void unbind();
  static bool signal_arrived(void* runner);

  std::shared_ptr<const Model> model_;
  // The inputs of a run in a stream, which the GPU may still be reading. They outlast the Context, which
  // waits for it.
  std::vector<std::pair<size_t, nb::ndarray<nb::ro>>> in_flight_;
  Context context_;
  std::vector<nb::str> output_names_;
  std::vector<bool> is_state_;  // By output.
  std::vector<std::pair<size_t, nb::ndarray<nb::ro>>> borrowed_;
  std::chrono::steady_clock::time_point next_signal_check_;
  std::exception_ptr raised_;
  bool running_ = false;
};

/// Issues each as a RuntimeWarning.
void warn(const std::vector<std::string>& messages);

}  // namespace weft::python
