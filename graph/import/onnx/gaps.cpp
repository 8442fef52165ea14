#include "graph/import/onnx/gaps.h"

#include "base/error.h"

namespace weft::onnx {

void Gaps::add(const std::string& what, const std::string& example, std::string_view reason) {
  const auto [position, is_new] = positions_.emplace(what, gaps_.size());
  if (is_new) {
    gaps_.push_back({str(what, example.empty() ? "" : " ", example, reason.empty() ? "" : ": ", reason)});
  } else {
    ++gaps_[position->second].others;
  }
}

void Gaps::report() const {
  std::string message = "the model needs what Weft does not support:";
  for (const Gap& gap : gaps_) {
    message += str("\n  ", gap.line, gap.others > 0 ? str(" (and ", gap.others, " more)") : "");
  }
  throw_error(ErrorCode::kUnsupported, std::move(message));
}

std::string_view refusal_reason(std::string_view domain, std::string_view op_type) {
  if (domain == "ai.onnx.ml") return {};
  if (domain.starts_with("ai.onnx") && domain.ends_with(".training")) return "training is out of scope";
  if (domain == "com.microsoft") return "it is one of ONNX Runtime's own that Weft lacks";
  if (!domain.empty()) return "no plug-in op has this name";
  if (op_type == "ImageDecoder") return "image decoding is out of scope";
  if (op_type.starts_with("String") || op_type == "RegexFullMatch")
    return "text processing is out of scope: strings are only labels and categories";
  return {};
}

}  // namespace weft::onnx
