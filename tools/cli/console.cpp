#include "tools/cli/console.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <system_error>
#include <thread>

#include "os/descriptor.h"
#include "os/process.h"
#include "runtime/profiler.h"

namespace weft::cli {
namespace {

constexpr size_t kWidestColumn = 60;  // A longer cell pushes its own row aside, not the whole table.
constexpr std::string_view kEraseLine = "\r\x1b[K";

void print_error_text(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

// In characters, not bytes.
size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
}

std::string formatted(double number, std::chars_format format, int precision) {
  std::array<char, 400> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), number, format, precision).ptr};
}

std::string scaled(double number, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; number >= step && unit + 1 != units.end(); ++unit) number /= step;
  const bool whole = unit == units.begin() || number >= 100;
  return str(fixed(number, whole ? 0 : number >= 10 ? 1 : 2), ' ', *unit);
}

}  // namespace

void print_text(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_with_errno("write", "standard output");
  }
}

void report(std::string_view kind, std::string_view message) {
  std::string text = str("weft: ", kind, ": ");
  while (!message.empty()) {
    const size_t end = std::min(message.find('\n'), message.size());
    text += printable(message.substr(0, end)) + '\n';
    message.remove_prefix(std::min(end + 1, message.size()));
  }
  print_error_text(text);
}

struct Progress::State {
  // A terminal gets one line that counts up, and a log a new line now and then.
  void watch() {
    const bool terminal = standard_error_is_terminal();
    const double start = now();
    std::unique_lock lock(mutex);
    auto wait = std::chrono::seconds(2);
    bool shown = false;
    while (!changed.wait_for(lock, wait, [this] { return finished; })) {
      print_error_text(str(terminal ? kEraseLine : "", "weft: ", activity, "... ", fixed(now() - start, 0),
                           " s", terminal ? "" : "\n"));
      wait = std::chrono::seconds(terminal ? 1 : 10);
      shown = true;
    }
    if (shown && terminal) print_error_text(kEraseLine);
  }

  std::string activity;
  std::mutex mutex;
  std::condition_variable changed;
  bool finished = false;
  std::thread watcher;
};

Progress::Progress(std::string activity) : state_(std::make_unique<State>()) {
  state_->activity = std::move(activity);
  try {
    state_->watcher = std::thread([state = state_.get()] { state->watch(); });
  } catch (const std::system_error&) {
    state_.reset();  // Where no thread can start, the work goes on in silence.
  }
}

Progress::~Progress() {
  if (!state_) return;
  {
    const std::scoped_lock lock(state_->mutex);
    state_->finished = true;
  }
  state_->changed.notify_one();
  state_->watcher.join();
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  cells.resize(alignments_.size());
  rows_.push_back(std::move(cells));
}

void Table::print(std::string_view indent) const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(width_of(row[i]), kWidestColumn));
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - std::min(width_of(row[i]), widths[i]), ' ');
      line += alignments_[i] == 'r' ? str(padding, row[i], "  ") : str(row[i], padding, "  ");
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  print_text(text);
}

std::string fixed(double number, int decimals) {
  return formatted(number, std::chars_format::fixed, decimals);
}

std::string rounded(double number, int digits) {
  return formatted(number, std::chars_format::general, digits);
}

std::string format_bytes(int64_t bytes) {
  return scaled(static_cast<double>(bytes), 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string format_count(double count) { return scaled(count, 1000, {"", "k", "M", "G", "T"}); }

std::string format_seconds(double seconds) { return scaled(seconds * 1e9, 1000, {"ns", "µs", "ms", "s"}); }

std::string counted(int64_t count, std::string_view noun) {
  return str(count, ' ', noun, count == 1 ? "" : "s");
}

}  // namespace weft::cli
