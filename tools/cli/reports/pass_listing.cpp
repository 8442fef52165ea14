#include "tools/cli/reports/pass_listing.h"

#include "graph/format/json_text.h"
#include "tools/cli/console.h"

namespace weft::cli {

void print_passes(std::span<const PassRecord> passes) {
  Table table("lrrl");
  table.add({"pass", "time", "nodes", "changes"});
  double seconds = 0;
  for (const PassRecord& pass : passes) {
    std::vector<std::string> changes;
    for (const bool added : {false, true}) {
      for (const auto& [op, change] : pass.changes) {
        if ((change > 0) == added) changes.push_back(str(added ? "+" : "", change, ' ', op));
      }
    }
    table.add({str(pass.name), format_seconds(pass.seconds), str(pass.nodes_after), joined(changes)});
    seconds += pass.seconds;
  }
  print_line("\nPasses: ", format_seconds(seconds), " in all");
  table.print("  ");
}

std::string passes_json(std::span<const PassRecord> passes) {
  std::vector<std::string> rows;
  for (const PassRecord& pass : passes) {
    JsonObject changes;
    for (const auto& [op, change] : pass.changes) changes.integer(op, change);
    rows.push_back(JsonObject()
                       .text("name", pass.name)
                       .add("ms", fixed(pass.seconds * 1e3, 3))
                       .integer("nodes_before", pass.nodes_before)
                       .integer("nodes_after", pass.nodes_after)
                       .add("changes", changes.row())
                       .row());
  }
  return json_column(rows);
}

}  // namespace weft::cli
