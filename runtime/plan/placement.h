// Decides which nodes run on the GPU. It comes between the portable passes and those for the CPU.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "graph/graph.h"

namespace weft {

struct PlacementRules {
  /// The GPU's name, or "" if there is none and every node stays on the CPU.
  std::string_view gpu;
  /// Whether nodes with no wish of their own go there.
  bool gpu_by_default;
  /// Whether those go there only where that is likely to save time.
  bool weighs_copies;
  /// Why the GPU cannot run a node, or "".
  FunctionRef<std::string(const Graph&, const Node&)> refusal;
};

/// Why each node is where it is. Later passes replace nodes but keep their names, so it goes by name.
class Placement {
 public:
  Placement() = default;
  /// Sets the `device` of each node, subgraphs included, to the GPU's name or to "".
  Placement(Graph& graph, const PlacementRules& rules);

  std::string reason(const Node& node) const;

 private:
  std::unordered_map<std::string, std::string> kept_on_cpu_;
};

/// The GPU that nodes ask for, "cuda" or "cuda:N", or "" if none does. Fails if they ask for two.
std::string gpu_wanted_by(const Graph& graph);

}  // namespace weft
