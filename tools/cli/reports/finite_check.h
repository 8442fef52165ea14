#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/context.h"

namespace weft::cli {

/// Ends a run at the first node that makes a NaN or an infinity. One that only hands on an infinite constant,
/// as a mask does, has not made it.
class FiniteCheck final : public RunObserver {
 public:
  /// Fails if an input has one already.
  static void check_inputs(const Model& model, const std::vector<Tensor>& inputs);

  void before(const NodeRun& run) override;
  void after(const NodeRun& run) override;

  /// Fails if an output has one although no node made it: it came from a constant.
  void check_outputs(const Context& context) const;

  enum class Flaw : uint8_t { kNone, kInfinity, kNan };

 private:
  std::vector<Flaw> input_flaws_;  // Of the nodes that are running, which nest.
  std::string first_carrier_;
};

/// As the subject of a sentence: "node 'conv1' (conv), fused with 'bn1', 'relu1',".
std::string describe_origin(const Node& node);

}  // namespace weft::cli
