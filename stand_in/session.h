#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "stand_in/options.h"
#include "stand_in/types.h"

namespace weft::ort {

using ContextHandle = std::unique_ptr<weft_context, decltype(&weft_context_free)>;

/// A model, and as many contexts as threads have run it at once.
class SharedModel {
 public:
  struct Port {
    const weft_value_info* info;
    Type type;
  };

  /// From the file at `path` or, if that is null, from `bytes`.
  SharedModel(const Environment& environment, const SessionOptions& options, const char* path,
              std::string_view bytes);

  const weft_model* model() const { return model_.get(); }
  /// Null if there is none of this name.
  const weft_value_info* find_input(std::string_view name) const;
  const weft_value_info& output(std::string_view name) const;

  ContextHandle take_context();
  void give_back(ContextHandle context) noexcept;

  std::vector<Port> inputs;
  std::vector<Port> initializers;  ///< The inputs that have defaults.
  std::vector<Port> outputs;

 private:
  Logger logger_;
  bool loaded_ = false;
  std::unique_ptr<weft_model, decltype(&weft_model_free)> model_{nullptr, weft_model_free};
  std::mutex mutex_;
  std::vector<ContextHandle> idle_;
  size_t context_count_ = 0;
};

/// OrtSession, and OrtModelMetadata, which may outlive it. So may a run.
using Session = std::shared_ptr<SharedModel>;

}  // namespace weft::ort
