#pragma once

#include <span>
#include <string>

#include "graph/passes/pass.h"

namespace weft::cli {

/// What each pass did and how long it took, for `inspect --passes`.
void print_passes(std::span<const PassRecord> passes);
std::string passes_json(std::span<const PassRecord> passes);

}  // namespace weft::cli
