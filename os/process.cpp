#include "os/process.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace weft {

const char* trusted_variable(const char* name) { return secure_getenv(name); }

bool standard_error_is_terminal() { return isatty(STDERR_FILENO) != 0; }

void survive_file_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }

}  // namespace weft
