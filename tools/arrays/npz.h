// NumPy's zip archive of arrays.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/io/bytes.h"
#include "graph/limits.h"

namespace weft {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

bool is_npz(const Bytes& bytes);

/// The arrays, in the archive's order.
std::vector<NamedTensor> read_npz(const Bytes& bytes, const Limits& limits = {});

/// The key under which write_npz stores `name`: the name itself, but for what could mislead a program that
/// unpacks or lists the archive. "..", backslashes and unprintable bytes are percent-encoded.
std::string npz_key(std::string_view name);

/// Replaces the file, or leaves it as it was. The items of a sequence are stored as NAME/0, NAME/1 and so on,
/// and an empty optional is left out.
void write_npz(const std::string& path, const std::vector<NamedTensor>& arrays);

}  // namespace weft
