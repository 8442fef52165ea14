// Small models with state, for the targets whose input is not a model.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "tests/support/scratch_folder.h"

namespace weft::testing {

struct StatefulModel {
  std::string_view output;  ///< Its name tells the models apart.
  std::string_view json;

  Graph graph() const;
};

/// A running sum, a cache that grows, a list with random numbers, and a packed layer.
std::span<const StatefulModel> stateful_models();

/// Streams the first input along its last free axis, or else its last. `variant` picks the chunk.
Graph streamed(const Graph& whole, size_t variant);

/// A cache folder for one model.
class CacheOfOne {
 public:
  explicit CacheOfOne(const StatefulModel& model) : model_(model) {}

  /// Through the cache.
  Graph load(std::vector<std::string>* warnings = nullptr) const;
  std::string entry() const { return folder_.read(folder_.list().at(0)); }
  void replace_entry(std::string_view bytes) const { folder_.write(folder_.list().at(0), bytes); }

 private:
  const StatefulModel& model_;
  ScratchFolder folder_;
};

}  // namespace weft::testing
