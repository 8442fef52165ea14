// The objects behind the C API's opaque handles.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/graph.h"
#include "runtime/model.h"
#include "weft/weft.h"

namespace weft::capi {

struct Log {
  weft_log_callback callback = nullptr;
  void* user_data = nullptr;

  void write(const std::vector<std::string>& messages) const {
    for (const std::string& message : messages) {
      if (callback != nullptr) callback(user_data, message.c_str());
    }
  }
};

/// A weft_value_info, and what it points to.
struct ValueDescription {
  struct Axes {
    std::vector<int64_t> sizes;
    std::vector<const char*> names;
  };

  weft_value_info info;
  Axes axes;
  Axes stated;
  std::unique_ptr<weft_tensor> map_keys;
};

}  // namespace weft::capi

struct weft_model {
  std::shared_ptr<const weft::Model> model;
  std::vector<weft::capi::ValueDescription> inputs;
  std::vector<weft::capi::ValueDescription> outputs;
  weft::capi::Log log;
  int64_t memory_cap = 0;
};

struct weft_graph {
  weft::Graph graph;
  std::unordered_map<std::string, weft::ValueId> values;
  std::unordered_set<weft::ValueId> outputs;
};
