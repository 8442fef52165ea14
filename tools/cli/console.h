// Results go to stdout; errors, warnings and progress to stderr.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace weft::cli {

/// Fails if stdout cannot take the text. Names from a file must have been through printable().
void print_text(std::string_view text);
template <class... Pieces>
void print_line(const Pieces&... pieces) {
  print_text(str(pieces..., '\n'));
}

/// "weft: warning: ..."
void report(std::string_view kind, std::string_view message);
template <class... Pieces>
void warn(const Pieces&... pieces) {
  report("warning", str(pieces...));
}

/// While it lives, tells a user who has waited a while what for. Quick work prints nothing.
class Progress {
 public:
  explicit Progress(std::string activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Text in aligned columns.
class Table {
 public:
  /// A letter for each column: 'l' or 'r'.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}
  /// Cells are made printable.
  void add(std::vector<std::string> cells);
  void print(std::string_view indent = "") const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

std::string fixed(double number, int decimals);
std::string rounded(double number, int digits);
/// "97.5 MiB"
std::string format_bytes(int64_t bytes);
/// "8.18 G", for a unit to follow.
std::string format_count(double count);
/// "1.25 ms"
std::string format_seconds(double seconds);
/// "1 node", "2 nodes"
std::string counted(int64_t count, std::string_view noun);

}  // namespace weft::cli
