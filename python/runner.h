#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "python/arrays.h"
#include "runtime/context.h"

namespace weft::python {

/// A Context that takes and gives dictionaries of arrays. It runs without the GIL, and answers Ctrl-C.
class Runner {
 public:
  Runner(const std::shared_ptr<const Model>& model, int64_t memory_cap);

  nb::dict run(nb::handle inputs, double timeout);
  void link_state(std::string_view output, std::string_view input);
  void cancel() { context_.interrupt().cancel(); }
  /// Fails if another thread is running it.
  Context& idle_context();

 private:
  void bind(nb::handle name, nb::handle value);
  void run_without_gil();
  void unbind();
  static bool signal_arrived(void* runner);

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
