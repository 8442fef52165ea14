#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "graph/read_options.h"

namespace weft::onnx {

/// Decodes the tensors of one file, and keeps the files of their external data open.
class TensorReader {
 public:
  explicit TensorReader(Bytes file, std::string folder = {}, ReadOptions options = {})
      : file_(std::move(file)), folder_(std::move(folder)), options_(std::move(options)) {}

  /// `message` is a TensorProto within the file.
  Tensor dense(std::string_view message);
  /// `message` is a SparseTensorProto within the file. The result is dense.
  Tensor sparse(std::string_view message);

 private:
  struct Parts;

  Bytes external_data(const Parts& parts, int64_t expected_size);

  Bytes file_;
  std::string folder_;
  ReadOptions options_;
  std::map<std::string_view, Bytes> external_files_;
};

}  // namespace weft::onnx
