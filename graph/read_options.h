#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/io/bytes.h"
#include "graph/limits.h"

namespace weft {

/// What every reader of model files is told.
struct ReadOptions {
  /// The values to compute, in place of the file's own outputs. What they do not need is neither checked nor
  /// kept.
  std::vector<std::string> fetch;
  Limits limits;
  /// Map no file. Otherwise a `.weft` file stays mapped, and others are while they load.
  bool copy_weights = false;
  /// Whether a `.weft` file's packed segment may be used, if it suits this CPU.
  bool use_packed = false;
  /// Where the reader leaves its warnings, if anywhere.
  std::vector<std::string>* warnings = nullptr;
  /// Where it leaves the other files that the model names, if anywhere.
  std::map<std::string, Bytes>* side_files = nullptr;
};

/// A file that a model in `folder` names.
Bytes read_side_file(const std::string& folder, std::string_view name, const ReadOptions& options);

}  // namespace weft
