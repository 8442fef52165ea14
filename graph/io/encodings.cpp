#include "graph/io/encodings.h"

#include <iconv.h>

#include <cstdint>
#include <memory>

#include "base/error.h"

namespace weft {

std::string recoded(std::string_view text, const char* from, const char* to) {
  iconv_t opened = iconv_open(to, from);
  require(reinterpret_cast<intptr_t>(opened) != -1, "this system cannot convert ", from, " to ", to);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string converted(text.size() * sizeof(char32_t), '\0');
  char* in = const_cast<char*>(text.data());
  char* out = converted.data();
  size_t unread = text.size();
  size_t unwritten = converted.size();
  iconv(converter.get(), &in, &unread, &out, &unwritten);
  require(unread == 0, "the text is not valid ", from, " at byte ", text.size() - unread);
  converted.resize(converted.size() - unwritten);
  return converted;
}

}  // namespace weft
