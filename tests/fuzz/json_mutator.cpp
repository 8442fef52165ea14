#include "tests/fuzz/json_mutator.h"

#include <algorithm>
#include <vector>

#include "graph/format/json_text.h"
#include "ops/core/registry.h"
#include "tests/fuzz/edge_values.h"

namespace weft::testing {
namespace {

struct Token {
  size_t start;
  std::string text;  // A string has its quotes.
};

template <class Items>
const auto& one_of(const Items& items, Random& random) {
  return items[random.integer(0, std::ssize(items) - 1)];
}

// The numbers, and the strings that are not keys.
std::vector<Token> values_in(const std::string& text) {
  std::vector<Token> tokens;
  for (size_t start = 0; (start = text.find_first_of("\"-0123456789", start)) != std::string::npos;) {
    const size_t end = text[start] == '"'
                           ? std::min(text.find('"', start + 1), text.size() - 1) + 1
                           : std::min(text.find_first_not_of("-+.e0123456789", start), text.size());
    if (end == text.size() || text[end] != ':') tokens.push_back({start, text.substr(start, end - start)});
    start = end;
  }
  return tokens;
}

std::string other_number(const std::string& number, Random& random) {
  switch (random.integer(0, 9)) {
    case 0:
    case 1: return str(one_of(kEdgeIntegers, random));
    case 2: return json_number(one_of(kEdgeFloats, random));
    case 3: return str(number, ", ", random.integer(0, 3));
    case 4: return "";
    case 5: return str(random.integer(1, 130));
    default: return str(random.integer(-2, 5));
  }
}

std::string other_string(const std::string& quoted, const std::vector<Token>& tokens, Random& random) {
  static const std::vector<const OpDef*> ops = all_ops();
  if (const OpDef* op = find_op(std::string_view(quoted).substr(1, quoted.size() - 2))) {
    for (int attempt = 0; attempt < 20; ++attempt) {
      if (const OpDef* other = one_of(ops, random); other->family == op->family)
        return json_string(other->name);
    }
    return json_string(one_of(ops, random)->name);
  }
  if (quoted.starts_with("\"float") || quoted.starts_with("\"int")) {
    return json_string(dtype_name(static_cast<DType>(random.integer(1, kDTypeCount - 1))));
  }
  return random.integer(0, 7) == 0 ? "null" : one_of(tokens, random).text;
}

}  // namespace

std::string mutated_json(std::string text, Random& random) {
  const std::vector<Token> tokens = values_in(text);
  if (tokens.empty()) return text;
  const Token& chosen = one_of(tokens, random);
  const std::string other =
      chosen.text[0] == '"' ? other_string(chosen.text, tokens, random) : other_number(chosen.text, random);
  if (other.empty())
    return text.erase(chosen.start,
                      chosen.text.size() + (text[chosen.start + chosen.text.size()] == ',' ? 1 : 0));
  // Sizes and dtypes have to agree among a node's inputs, so often all of one spelling change together.
  const bool everywhere = random.integer(0, 1) == 0;
  for (auto token = tokens.rbegin(); token != tokens.rend(); ++token) {
    if (everywhere ? token->text == chosen.text : &*token == &chosen)
      text.replace(token->start, token->text.size(), other);
  }
  return text;
}

}  // namespace weft::testing
