// A model's inputs, from -i, --shape and --cast.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/inputs/model_flags.h"

namespace weft::cli {

struct Inputs {
  std::vector<Tensor> tensors;        ///< In the model's order; undefined where none is given.
  int sample_rate = 0;                ///< Of a .wav file among them, else of the model's metadata, else 0.
  const ModelFlags* flags = nullptr;  ///< Whose allocator the tensors are from.

  void bind(Context& context) const;
  /// Of one run, in a Context of its own.
  std::vector<Tensor> outputs_of(const std::shared_ptr<const Model>& model) const;
};

class InputFlags {
 public:
  void declare(Flags& flags);

  bool gives_any() const { return !files_.empty() || !shapes_.empty(); }
  /// What the flags give: files, and random values for the inputs that --shape names.
  Inputs given(const Model& model, const ModelFlags& flags) const { return gather(model, flags, false); }
  /// Those, and random values for every other input that the model needs.
  Inputs given_or_random(const Model& model, const ModelFlags& flags) const {
    return gather(model, flags, true);
  }

 private:
  Inputs gather(const Model& model, const ModelFlags& flags, bool fill_all) const;

  std::vector<std::string> files_;
  std::vector<std::string> shapes_;
  bool cast_ = false;
};

/// Whether the model has neither a default for the input nor leave to do without.
bool is_required(const Model& model, size_t input);

/// "x float32[1, 3], mask int64[1, 3]"
std::string describe_inputs(const Model& model, const Inputs& inputs);

}  // namespace weft::cli
