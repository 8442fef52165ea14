#pragma once

#include <string>

#include "tests/support/values.h"

namespace weft::testing {

/// A JSON graph with one number, list, name, dtype or op changed. Changing bytes at random nearly always
/// breaks the syntax, and then no pass or kernel is reached.
std::string mutated_json(std::string text, Random& random);

}  // namespace weft::testing
