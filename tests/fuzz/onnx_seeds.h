// Valid ONNX files, for the fuzzer to start from.
#pragma once

#include <string>
#include <vector>

namespace weft::testing {

std::vector<std::string> onnx_files();
/// Of the domains com.microsoft and ai.onnx.ml.
std::vector<std::string> files_of_other_domains();
/// Whose first input is a signal of any length.
std::vector<std::string> streamable_files();
/// With weights that are large enough to compress.
std::vector<std::string> compressible_files();

}  // namespace weft::testing
