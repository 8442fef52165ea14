// Writes SameDiff files, and runs them.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "graph/import/samediff/flat_graph.h"
#include "tests/support/graphs.h"

namespace weft::testing {

using samediff::Family;
using Names = std::vector<std::string>;

struct FlatNode {
  std::string op;
  Ints ints;
  Floats reals;
  Ints flags;
  Ints dimensions;
  Tensor scalar;
  Family family = Family::kCustom;
  int64_t number = 0;
  std::vector<DType> types = {DType::kFloat32};  ///< One for each result.
  std::string frame;

  // Set by FlatFile::add.
  std::string name;
  Names inputs;
  Names dependencies;
};

struct FlatVariable {
  std::string name;
  int64_t type = 0;
  int kind = 1;  ///< The format's VarType.
  std::optional<Ints> shape;
  Ints shape_info;  ///< Empty if there is no array.
  std::string bytes;
  bool big_endian = true;
  Names dependencies;
  std::pair<int, int> id;
};

class FlatFile {
 public:
  FlatVariable& constant(const std::string& name, const Tensor& value, char order = 'c',
                         bool big_endian = true);
  FlatVariable& placeholder(const std::string& name, DType dtype, std::optional<Ints> shape = Ints{});
  /// Its results are called `name`, `name:1`, and so on.
  FlatNode& add(const std::string& name, const Names& inputs, FlatNode node);
  /// A custom op with one result, or a control-flow op.
  FlatNode& add(const std::string& name, const std::string& op, const Names& inputs,
                DType dtype = DType::kFloat32);
  void set_loss(const std::string& name) { losses_ = {name}; }

  /// The nodes are written in reverse, since readers may assume no order.
  std::string bytes() const;
  Graph load(const Names& fetch = {}) const;
  /// The value `fetch`, for inputs in the order of their placeholders. Optimising must not change it.
  Tensor run(const std::string& fetch, const std::vector<Tensor>& inputs = {}) const;

 private:
  std::deque<FlatVariable> variables_;
  std::deque<FlatNode> nodes_;
  Names losses_;
};

Graph load_bytes(const std::string& bytes, const Names& fetch = {});

/// All results of one op. They must be the same whether its inputs are stored in the file or fed, and
/// whether or not the file gives the rank of the first.
std::vector<Tensor> run_op_all(const FlatNode& node, const std::vector<Tensor>& inputs);
inline Tensor run_op(const FlatNode& node, const std::vector<Tensor>& inputs) {
  return run_op_all(node, inputs)[0];
}

}  // namespace weft::testing
