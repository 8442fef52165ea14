// A folder of packed graphs, so that a second start of a program maps its model instead of preparing it.
#pragma once

#include <string>
#include <string_view>

#include "graph/read_options.h"
#include "runtime/model.h"

namespace weft {

struct CacheOptions {
  /// By default that of WEFT_CACHE_DIR. With neither, nothing is cached.
  std::string folder;
  /// By default WEFT_CACHE_BYTES, or else 4 GiB. The entries that were used longest ago leave first.
  int64_t bytes = 0;
};

/// All that a packed graph follows from, beside the build and the processor.
struct CacheKey {
  const Bytes& file;
  /// Where the files that it names lie.
  const std::string& folder;
  const ReadOptions& read;
  const ModelOptions& model;
  /// Whatever else the reader does to the graph.
  std::string_view variant;
};

/// What `read` gives, packed if there is a cache for it. A fault of the cache is only a warning.
Graph read_through_cache(const CacheOptions& options, const CacheKey& key,
                         FunctionRef<Graph(const ReadOptions&)> read);

}  // namespace weft
