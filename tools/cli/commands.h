// Each is defined in the file of its name.
#pragma once

#include <memory>

#include "tools/cli/command.h"

namespace weft::cli {

std::unique_ptr<Command> make_run();
std::unique_ptr<Command> make_convert();
std::unique_ptr<Command> make_bench();
std::unique_ptr<Command> make_check();

}  // namespace weft::cli
