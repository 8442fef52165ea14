// Sample calls of every op. The generic tests check each op's declaration against its kernel on them, and
// other back ends compare their results with the CPU's. Each family has a file here, which needs no test
// framework:
//
//   WEFT_SAMPLES(layout) {
//     s.add("concat", {s.floats({2, 3}), s.floats({2, 5})}, {{"axis", 1}});
//   }
//
// Use odd sizes. Where a kernel has threads, give one sample enough work for several.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/values.h"

namespace weft::testing {

struct Sample {
  std::string op;
  std::vector<Tensor> inputs;  ///< A default Tensor is an absent input.
  Attributes attrs;
  int output_count = 1;
  /// How far results may differ between layouts or devices, as `close` measures it.
  double tolerance = 1e-5;
};

/// An op that one call of `evaluate` cannot show, such as one with subgraphs.
struct Exemption {
  std::string op;
  std::string test_file;  ///< Where it is tested instead, from the root of the repository.
};

/// Collects samples, and makes their random inputs.
class Samples : public Random {
 public:
  Samples() : Random(1) {}

  Sample& add(std::string_view op, std::vector<Tensor> inputs, Attributes attrs = {}, int output_count = 1);
  void tested_in(std::string_view test_file, const std::vector<std::string_view>& ops);

  const std::vector<Sample>& calls() const { return calls_; }
  const std::vector<Exemption>& exemptions() const { return exemptions_; }

 private:
  std::vector<Sample> calls_;
  std::vector<Exemption> exemptions_;
};

/// The samples of every family that is linked in.
const Samples& all_samples();

/// As "add(float32[2, 3], float32[3]) axis=1".
std::string describe(const Sample& sample);

bool register_samples(void (*add)(Samples&)) noexcept;

}  // namespace weft::testing

/// Defines a family's samples, in namespace weft::testing. The braces that follow fill in `s`, a Samples.
#define WEFT_SAMPLES(family)                                                                      \
  void add_##family##_samples(Samples& s);                                                        \
  [[maybe_unused]] const bool kHas_##family##_samples = register_samples(add_##family##_samples); \
  void add_##family##_samples(Samples& s)
