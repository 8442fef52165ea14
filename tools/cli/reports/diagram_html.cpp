// Boxes lie on a grid, each a row below its sources. A box keeps its column to itself down to its last
// reader, so an arrow runs straight down and turns only in the gap above its target: none crosses a box.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "tools/cli/console.h"
#include "tools/cli/reports/diagram.h"

namespace weft::cli {
namespace {

constexpr int64_t kBoxWidth = 250;
constexpr int64_t kBoxHeight = 75;
constexpr int64_t kColumnGap = 22;
constexpr int64_t kRowGap = 28;
constexpr int64_t kPadding = 9;
constexpr size_t kLettersAcross = 35;
constexpr size_t kSlowestListed = 12;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { margin: 0; height: 100vh; display: flex; font: 14px/1.45 system-ui, sans-serif; color: #1d2430; background: #f6f7f9 }
aside { flex: 0 0 290px; padding: 18px; overflow: auto; background: #fff; border-right: 1px solid #d9dde3; overflow-wrap: anywhere }
main { flex: 1; overflow: auto }
h1 { font-size: 19px; margin: 0 0 6px }
h2 { font-size: 14px; margin: 20px 0 6px }
p, small { margin: 6px 0; color: #4d5868 }
aside a { display: block; margin: 3px 0; padding: 4px 8px; border-radius: 4px; color: inherit; text-decoration: none }
aside a small { display: block; margin: 0; color: #333c49 }
.scale { height: 10px; border: 1px solid #d9dde3; border-radius: 3px }
.ends { display: flex; justify-content: space-between }
svg { display: block; margin: 0 auto }
rect { stroke: #9aa4b2 }
g { scroll-margin: 40vh }
g:hover rect, g:target rect { stroke: #1d2430; stroke-width: 2.5 }
path { fill: none; stroke: #7b8696; stroke-width: 1.3; marker-end: url(#tip) }
text { font: 11px ui-monospace, monospace; fill: #333c49 }
.op { font: 600 13px system-ui, sans-serif; fill: #1d2430 }
.note { font: 11px system-ui, sans-serif; text-anchor: end }
.place { font: 10px system-ui, sans-serif }
</style>
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    html += special ? str("&#", int{letter}, ';') : std::string(1, letter);
  }
  return html;
}

// The end of a long name says the most.
std::string clipped(std::string_view text, size_t letters) {
  if (text.size() <= letters) return escaped(text);
  text = text.substr(text.size() - letters + 1);
  while (!text.empty() && (static_cast<unsigned char>(text[0]) & 0xc0U) == 0x80) text.remove_prefix(1);
  return "…" + escaped(text);
}

// Lets a line end after any slash, and not within a word.
std::string wrappable(std::string_view name) {
  std::string html;
  for (const char letter : escaped(name)) html += letter == '/' ? "/<wbr>" : std::string(1, letter);
  return html;
}

struct Cell {
  int64_t row = 0;
  int64_t column = 0;
  int64_t last_row = 0;  // Of its readers.

  int64_t left() const { return kColumnGap + column * (kBoxWidth + kColumnGap); }
  int64_t top() const { return kRowGap + row * (kBoxHeight + kRowGap); }
};

// As high as its sources allow; then a box without sources sinks to its first reader.
void assign_rows(const std::vector<Box>& boxes, std::vector<Cell>& cells) {
  std::vector<int64_t> first_read(boxes.size(), INT64_MAX);
  for (size_t id = 0; id < boxes.size(); ++id) {
    for (const size_t source : boxes[id].sources)
      cells[id].row = std::max(cells[id].row, cells[source].row + 1);
    cells[id].last_row = cells[id].row + 1;
    for (const size_t source : boxes[id].sources) {
      first_read[source] = std::min(first_read[source], cells[id].row);
      cells[source].last_row = std::max(cells[source].last_row, cells[id].row);
    }
  }
  for (size_t id = 0; id < boxes.size(); ++id) {
    if (boxes[id].sources.empty() && first_read[id] != INT64_MAX) cells[id].row = first_read[id] - 1;
  }
}

class Columns {
 public:
  /// Frees the columns that nothing needs from this row on.
  void start_row(int64_t row) {
    for (; !taken_.empty() && taken_.begin()->first <= row; taken_.erase(taken_.begin()))
      free_.insert(taken_.begin()->second);
  }

  bool is_free(int64_t column) const { return free_.contains(column); }

  /// Puts the cell in the free column nearest to `wanted`, or in a new one if none is free.
  void place(Cell& cell, int64_t wanted) {
    if (free_.empty()) free_.insert(std::ssize(taken_));
    auto nearest = free_.lower_bound(wanted);
    if (nearest == free_.end() ||
        (nearest != free_.begin() && wanted - *std::prev(nearest) <= *nearest - wanted))
      --nearest;
    cell.column = *nearest;
    free_.erase(nearest);
    taken_.emplace(cell.last_row, cell.column);
  }

 private:
  std::set<int64_t> free_;
  std::set<std::pair<int64_t, int64_t>> taken_;  // Until which row, and which column.
};

// In each row, the boxes that can go straight under a source choose first, so that chains stay straight.
void assign_columns(const std::vector<Box>& boxes, std::vector<Cell>& cells) {
  std::map<int64_t, std::vector<size_t>> rows;
  for (size_t id = 0; id < boxes.size(); ++id) rows[cells[id].row].push_back(id);
  Columns columns;
  for (const auto& [row, ids] : rows) {
    columns.start_row(row);
    std::vector<size_t> displaced;
    for (const size_t id : ids) {
      int64_t column = INT64_MAX;
      for (const size_t source : boxes[id].sources) {
        if (columns.is_free(cells[source].column)) column = std::min(column, cells[source].column);
      }
      column != INT64_MAX ? columns.place(cells[id], column) : displaced.push_back(id);
    }
    for (const size_t id : displaced)
      columns.place(cells[id], boxes[id].sources.empty() ? 0 : cells[boxes[id].sources.back()].column);
  }
}

std::string arrow(const Cell& from, const Cell& to) {
  const int64_t start = from.left() + kBoxWidth / 2;
  const int64_t end = to.left() + kBoxWidth / 2 +
                      (from.column == to.column  ? 0
                       : from.column < to.column ? -50
                                                 : 50);
  const int64_t turn = to.top() - kRowGap;
  return str("<path d=\"M", start, ' ', from.top() + kBoxHeight, 'V', turn, 'C', start, ' ', turn + 20, ' ',
             end, ' ', turn + 4, ' ', end, ' ', to.top() - 6, "v5\"/>\n");
}

std::string box_html(const Diagram& diagram, size_t id, const Cell& cell) {
  const Box& box = diagram.boxes[id];
  const auto line = [](std::string_view style, int64_t x, int64_t y, const std::string& html) {
    return html.empty() ? ""
                        : str("<text class=\"", style, "\" x=\"", x, "\" y=\"", y, "\">", html, "</text>");
  };
  const std::string time = diagram.time_of(box);
  const std::string note = time.empty() ? "" : format_seconds(box.seconds);
  const std::string tooltip = str(box.name, '\n', box.title, " → ", box.shapes, '\n', box.place,
                                  time.empty() ? "" : ": ", time, '\n', joined(box.details, "\n"));
  return str("<g id=\"n", id, "\" transform=\"translate(", cell.left(), ' ', cell.top(), ")\"><title>",
             escaped(tooltip), "</title><rect width=\"", kBoxWidth, "\" height=\"", kBoxHeight,
             "\" rx=\"6\" fill=\"", diagram.color_of(box), "\"/>",
             line("op", kPadding, 18, clipped(box.title, kLettersAcross * 3 / 5)),
             line("note", kBoxWidth - kPadding, 17, escaped(note)),
             line("", kPadding, 35, clipped(box.name, kLettersAcross)),
             line("", kPadding, 50, clipped(box.shapes, kLettersAcross)),
             line("place", kPadding, 65, escaped(box.place)),
             line("note", kBoxWidth - kPadding, 65, box.fused > 0 ? str('+', box.fused, " fused") : ""),
             "</g>\n");
}

std::string graph_svg(const Diagram& diagram) {
  std::vector<Cell> cells(diagram.boxes.size());
  assign_rows(diagram.boxes, cells);
  assign_columns(diagram.boxes, cells);
  int64_t width = 0;
  int64_t height = 0;
  std::string shapes;
  for (size_t id = 0; id < cells.size(); ++id) {
    width = std::max(width, cells[id].left() + kBoxWidth + kColumnGap);
    height = std::max(height, cells[id].top() + kBoxHeight + kRowGap);
    for (const size_t source : diagram.boxes[id].sources) shapes += arrow(cells[source], cells[id]);
    shapes += box_html(diagram, id, cells[id]);
  }
  return str("<svg width=\"", width, "\" height=\"", height, "\">\n",
             R"(<marker id="tip" markerWidth="6" markerHeight="6" refX="5" refY="3" orient="auto">)",
             R"(<polygon points="0,0 6,3 0,6" fill="#7b8696"/></marker>)", '\n', shapes, "</svg>\n");
}

std::string profile_html(const Diagram& diagram) {
  if (diagram.total_seconds <= 0) return "<p>With <code>--profile TRACE</code>, colour shows time.</p>\n";
  std::vector<size_t> order(diagram.boxes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return diagram.boxes[a].seconds > diagram.boxes[b].seconds; });
  std::string html =
      str("<h2>Time per node (", format_seconds(diagram.total_seconds), " in all)</h2>\n",
          R"(<div class="scale" style="background: linear-gradient(to right, #fff, )",
          diagram.color_of(diagram.most_seconds), ")\"></div>\n<div class=\"ends\"><small>0</small><small>",
          format_seconds(diagram.most_seconds), "</small></div>\n<h2>Slowest nodes</h2>\n");
  for (const size_t id : std::span(order).first(std::min(order.size(), kSlowestListed))) {
    const Box& box = diagram.boxes[id];
    if (box.seconds <= 0) break;
    html += str("<a href=\"#n", id, "\" style=\"background: ", diagram.color_of(box.seconds),
                "\"><span class=\"ends\"><b>", escaped(box.title), "</b>", diagram.time_of(box),
                "</span><small>", wrappable(box.name), "</small></a>\n");
  }
  return html;
}

}  // namespace

std::string to_html(const Diagram& diagram) {
  const auto nodes = std::count_if(diagram.boxes.begin(), diagram.boxes.end(),
                                   [](const Box& box) { return box.kind == Box::Kind::kNode; });
  return str(kHead, "<title>", escaped(diagram.title), "</title>\n<aside>\n<h1>", escaped(diagram.title),
             "</h1>\n<p>", counted(nodes, "node"),
             ", as Weft runs them. Point at one for its inputs, attributes and what was fused into it.</p>\n",
             "<p>", escaped(diagram.remark), "</p>\n", profile_html(diagram), "</aside>\n<main>\n",
             graph_svg(diagram), "</main>\n</html>\n");
}

}  // namespace weft::cli
