#pragma once

#include <cstdint>

namespace weft {

/// Bounds on what a file may ask for, far above real use. docs/reliability.md explains each.
struct Limits {
  /// The most that `nesting` may be raised to, because subgraphs are followed by recursion.
  static constexpr int64_t kDeepestNesting = 1000;

  int64_t nodes = 2'000'000;                      ///< In a file, subgraphs and expanded functions included.
  int64_t nesting = 64;                           ///< Of subgraphs, function calls and JSON.
  int64_t folded_bytes = int64_t{1} << 28;        ///< What constant folding may add. The rest runs as nodes.
  int64_t decompressed_bytes = int64_t{1} << 34;  ///< Of one archive.
};

}  // namespace weft
