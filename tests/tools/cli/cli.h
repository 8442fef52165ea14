// Running the real program, in a folder of its own.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/scratch_folder.h"
#include "tests/support/tensors.h"
#include "tools/arrays/npz.h"

namespace weft::testing {

class Cli : public ::testing::Test {
 protected:
  /// Whether `weft ARGUMENTS` exits with `status`, and prints each of `fragments` on stdout or stderr.
  ::testing::AssertionResult weft(std::string_view arguments, int status = 0,
                                  const std::vector<std::string_view>& fragments = {});

  /// A JSON graph of one output, "y", from the insides of its lists.
  void write_graph(std::string_view name, std::string_view inputs, std::string_view nodes,
                   std::string_view constants = "") const;
  void save(std::string_view name, const Tensor& tensor) const;
  void save_all(std::string_view name, const std::vector<NamedTensor>& arrays) const;
  Tensor load(std::string_view name) const;

  ScratchFolder folder_;
  std::string out_;  ///< Of the last command.
  std::string err_;
};

constexpr std::string_view kVectorX = R"({"name": "x", "dtype": "float32", "shape": ["n"]})";
constexpr std::string_view kNegateX = R"({"op": "neg", "inputs": ["x"], "outputs": ["y"]})";

}  // namespace weft::testing
