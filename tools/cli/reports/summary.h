// What `weft inspect` says of a model, for people and as JSON.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/format/json_text.h"
#include "runtime/model.h"
#include "runtime/plan/plan.h"

namespace weft::cli {

/// What a graph and its subgraphs consist of.
struct Census {
  explicit Census(const Graph& graph);

  std::map<std::string_view, int64_t> ops;
  int64_t nodes = 0;
  int64_t weight_bytes = 0;
};

/// What a run would take. Nothing runs, so what follows a data-dependent shape is not planned.
struct Cost {
  std::vector<const Plan*> plans;
  bool planned = false;
  bool complete = false;
  std::string remark;  ///< The inputs that it is for, or why there is no plan.
  PerMemory<int64_t> arena_bytes;
  double flops = 0;
};

struct Summary {
  void print(const std::string& path) const;
  JsonObject json() const;

  std::string_view format;
  std::string_view packing;
  bool verified;
  const Census& stored;
  const Model& model;
  const Cost& cost;
};

}  // namespace weft::cli
