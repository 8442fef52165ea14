// Numbers are read by parse_number, because CLI11's own conversions follow the locale, and read 010 as 8.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>

#include "base/text.h"
#include "graph/io/numbers.h"
#include "tools/cli/command.h"

namespace weft::cli {
namespace {

constexpr size_t kHelpColumn = 32;

std::string names_in(const std::string& spelling) { return spelling.substr(0, spelling.find(' ')); }

[[noreturn]] void refuse(const std::string& spelling, std::string_view expected, std::string_view given) {
  throw UsageError(str(names_in(spelling), ": expected ", expected, ", got ", quote(given)));
}

// A misspelling, if there is one, is the cause of whatever else CLI11 found.
std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> extras = app.remaining();
  if (extras.empty()) return printable(error.what());
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  const bool is_flag = extras[0].starts_with('-');
  const char* what = is_flag ? "unknown flag " : names.empty() ? "unexpected argument " : "unknown command ";
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return str(what, quote(extras[0]),
             suggestion(extras[0], std::vector<std::string_view>(names.begin(), names.end())));
}

}  // namespace

CLI::Option* Flags::finish(CLI::Option* option, const std::string& spelling) const {
  const size_t space = spelling.find(' ');
  if (space != std::string::npos) option->option_text(spelling.substr(space + 1));
  return option->group(group_);
}

void Flags::examples(const std::string& text) { app_.footer("Examples:\n" + text); }

void Flags::argument(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->option_text(" ")->required();
}

void Flags::optional_argument(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->option_text(" ");
}

void Flags::arguments(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  app_.add_option(name, values, help)->option_text("...")->required();
}

void Flags::flag(const std::string& spelling, bool& value, const std::string& help) {
  finish(app_.add_flag(spelling, value, help), spelling);
}

void Flags::text(const std::string& spelling, std::string& value, const std::string& help) {
  finish(app_.add_option(names_in(spelling), value, help), spelling)->take_last();
}

void Flags::optional_text(const std::string& spelling, std::optional<std::string>& value,
                          const std::string& help) {
  const auto store = [&value](const std::string& text) { value = text; };
  finish(app_.add_option_function<std::string>(names_in(spelling), store, help), spelling)->expected(0, 1);
}

void Flags::repeated(const std::string& spelling, std::vector<std::string>& values, const std::string& help) {
  finish(app_.add_option(names_in(spelling), values, help), spelling)->allow_extra_args(false);
}

void Flags::action(const std::string& spelling, void (*act)(const std::string&), const std::string& help) {
  const auto act_on_all = [act](const std::vector<std::string>& values) {
    for (const std::string& value : values) act(value);
  };
  finish(app_.add_option_function<std::vector<std::string>>(names_in(spelling), act_on_all, help), spelling)
      ->allow_extra_args(false);
}

void Flags::integer(const std::string& spelling, int64_t& value, int64_t least, int64_t most,
                    const std::string& help) {
  const auto store = [=, &value](const std::string& text) {
    const std::optional<int64_t> number = parse_number<int64_t>(text);
    if (!number || *number < least || *number > most) {
      refuse(spelling, str("a whole number from ", least, " to ", most), text);
    }
    value = *number;
  };
  finish(app_.add_option_function<std::string>(names_in(spelling), store, help), spelling)->take_last();
}

void Flags::bytes(const std::string& spelling, int64_t& value, const std::string& help) {
  const auto store = [=, &value](const std::string& text) {
    const std::optional<int64_t> number = parse_number<int64_t>(text);
    if (!number || *number < 0 || *number > INT64_MAX / 4) refuse(spelling, "a size such as 512MiB", text);
    value = *number;
  };
  finish(app_.add_option_function<std::string>(names_in(spelling), store, help), spelling)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false))
      ->take_last();
}

void Flags::number(const std::string& spelling, std::optional<double>& value, const std::string& help) {
  const auto store = [=, &value](const std::string& text) {
    value = parse_number<double>(text);
    if (!value || !std::isfinite(*value) || *value < 0)
      refuse(spelling, "a number such as 0.5 or 1e-3", text);
  };
  finish(app_.add_option_function<std::string>(names_in(spelling), store, help), spelling)->take_last();
}

int run_command_line(std::span<const Subcommand> subcommands, int argc, const char* const* argv) {
  CLI::App app("Weft runs graphs of tensor ops: neural networks, signal processing and linear algebra.",
               "weft");
  app.get_formatter()->column_width(kHelpColumn);
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.require_subcommand(0, 1);
  std::vector<std::unique_ptr<Command>> commands;
  for (const Subcommand& subcommand : subcommands) {
    Flags flags(*app.add_subcommand(subcommand.name, subcommand.summary));
    commands.emplace_back(subcommand.make())->declare(flags);
  }
  app.footer(
      "A MODEL is a .weft, .json, .onnx or SameDiff .fb file.\n"
      "`weft SUBCOMMAND --help` has flags and examples.\n"
      "Exit status: 0 success; 1 a bad file, a failed run or a mismatch; 2 wrong usage.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const CLI::App& chosen = app.get_subcommands().empty() ? app : *app.get_subcommands()[0];
    throw UsageError(str(explain(chosen, error), "; see `weft ",
                         &chosen == &app ? "" : chosen.get_name() + ' ', "--help`"));
  }
  for (size_t i = 0; i < commands.size(); ++i) {
    if (app.got_subcommand(subcommands[i].name)) return commands[i]->run();
  }
  std::cerr << app.help();
  return kWrongUsage;
}

}  // namespace weft::cli
