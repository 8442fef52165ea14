#include <array>
#include <new>

#include "os/process.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"

namespace weft::cli {
namespace {

constexpr auto kSubcommands = std::to_array<Subcommand>({
    {"run", make_run, "Run a model once, and show or save its outputs"},
    {"convert", make_convert, "Convert a model to .weft or .json"},
    {"inspect", make_inspect, "Describe, verify or draw a model"},
    {"bench", make_bench, "Time loading and running a model"},
    {"check", make_check, "Run folders of test cases against their expected outputs"},
    {"ops", make_ops, "List the ops, or describe one"},
    {"profile", make_profile, "Time each node against this machine's peaks"},
    {"compare", make_compare, "Find the node at which optimisation or a device changes the results"},
    {"devices", make_devices, "List the processors that Weft can use"},
});

int run_reporting_errors(int argc, const char* const* argv) {
  try {
    return run_command_line(kSubcommands, argc, argv);
  } catch (const UsageError& error) {
    report("error", error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    report("error", "out of memory");
  } catch (const std::exception& error) {
    report("error", error.what());
  }
  return kFailure;
}

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  weft::survive_file_size_limit();
  return weft::cli::run_reporting_errors(argc, argv);
}
