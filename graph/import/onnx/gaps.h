#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weft::onnx {

/// What a model needs and Weft lacks. Import goes on past each gap, so that one error can list them all.
class Gaps {
 public:
  /// `what` is an op with its opset, or an input. `example` is where it occurs, and `reason` may be empty.
  void add(const std::string& what, const std::string& example, std::string_view reason);
  bool empty() const { return gaps_.empty(); }
  [[noreturn]] void report() const;

 private:
  struct Gap {
    std::string line;
    int64_t others = 0;
  };

  std::vector<Gap> gaps_;
  std::map<std::string, size_t> positions_;
};

/// Why an op without a lowering has none, or "" if it is merely missing.
std::string_view refusal_reason(std::string_view domain, std::string_view op_type);

}  // namespace weft::onnx
