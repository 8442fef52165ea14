// Small valid files of every format, from which the fuzzer starts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::testing {

const std::vector<std::string>& seeds_for(std::string_view target);

}  // namespace weft::testing
