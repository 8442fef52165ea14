// Each is defined in the file of its name.
#pragma once

#include <memory>

#include "tools/cli/command.h"

namespace weft::cli {

std::unique_ptr<Command> make_run();
std::unique_ptr<Command> make_convert();
std::unique_ptr<Command> make_bench();
std::unique_ptr<Command> make_check();
std::unique_ptr<Command> make_inspect();
std::unique_ptr<Command> make_ops();
std::unique_ptr<Command> make_profile();
std::unique_ptr<Command> make_compare();
std::unique_ptr<Command> make_devices();

}  // namespace weft::cli
