#include "os/descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace weft {

bool Descriptor::reset(int number) {
  const bool closed = !valid() || ::close(number_) == 0;
  number_ = number;
  return closed;
}

void fail_with_errno(std::string_view action, std::string_view path) {
  const int number = errno;
  fail(number == ENOMEM ? ErrorCode::kOutOfMemory : ErrorCode::kIo, "cannot ", action, ' ', quote(path), ": ",
       std::generic_category().message(number));
}

}  // namespace weft
