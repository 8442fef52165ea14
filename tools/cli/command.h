// What a subcommand is. CLI11 takes long to compile, so only command_line.cpp sees it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace weft::cli {

constexpr int kSuccess = 0;
constexpr int kFailure = 1;  ///< A bad file, a failed run or a mismatch.
constexpr int kWrongUsage = 2;

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Ties the flags of a subcommand to variables, whose first values are the defaults. `spelling` is as in
/// "-o,--output FILE": the names, then the word that --help shows for the value.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  /// The heading under which --help lists the flags that follow.
  void group(const std::string& heading) { group_ = heading; }
  /// Shown at the end of --help.
  void examples(const std::string& text);

  void argument(const std::string& name, std::string& value, const std::string& help);
  void optional_argument(const std::string& name, std::string& value, const std::string& help);
  void arguments(const std::string& name, std::vector<std::string>& values, const std::string& help);

  void flag(const std::string& spelling, bool& value, const std::string& help);
  void text(const std::string& spelling, std::string& value, const std::string& help);
  /// Its value may be left out, and is then "".
  void optional_text(const std::string& spelling, std::optional<std::string>& value, const std::string& help);
  void repeated(const std::string& spelling, std::vector<std::string>& values, const std::string& help);
  /// Repeatable. Each value is acted on once the arguments are parsed, before the subcommand runs.
  void action(const std::string& spelling, void (*act)(const std::string&), const std::string& help);
  void integer(const std::string& spelling, int64_t& value, int64_t least, int64_t most,
               const std::string& help);
  /// Takes units, as in "512MiB" or "2G".
  void bytes(const std::string& spelling, int64_t& value, const std::string& help);
  /// Finite, and not negative.
  void number(const std::string& spelling, std::optional<double>& value, const std::string& help);

 private:
  CLI::Option* finish(CLI::Option* option, const std::string& spelling) const;

  CLI::App& app_;
  std::string group_ = "Options";
};

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Flags& flags) = 0;
  /// Returns the exit status, or throws an Error or a UsageError.
  virtual int run() = 0;
};

struct Subcommand {
  const char* name;
  std::unique_ptr<Command> (*make)();
  const char* summary;
};

/// Parses the arguments, and runs the subcommand that they name.
int run_command_line(std::span<const Subcommand> subcommands, int argc, const char* const* argv);

}  // namespace weft::cli
