// A Model's graph as boxes and arrows, and two ways to draw it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/model.h"
#include "runtime/plan/plan.h"

namespace weft::cli {

/// Its texts are printable. Constants are not drawn: a node's details list them.
struct Box {
  enum class Kind : uint8_t { kInput, kNode, kOutput };

  Kind kind = Kind::kNode;
  std::string title;  ///< The op, or "input" or "output".
  std::string name;
  std::string shapes;
  std::string place;  ///< "cpu, stream 0"
  std::vector<std::string> details;
  size_t fused = 0;             ///< How many other nodes it has taken in.
  std::vector<size_t> sources;  ///< Earlier boxes.
  double seconds = 0;
};

struct Diagram {
  std::string title;
  std::string remark;
  std::vector<Box> boxes;
  double total_seconds = 0;  ///< 0 without a profile.
  double most_seconds = 0;   ///< Of one box.

  /// Blue for inputs and outputs, and else by time.
  std::string color_of(const Box& box) const;
  /// From white to orange, by time: "#ffffff".
  std::string color_of(double seconds) const;
  /// "1.25 ms, 3.1%", or "" if it took no time.
  std::string time_of(const Box& box) const;
};

/// `plans`, of the first stages, give shapes and streams, and `remark` says for which inputs. `seconds` has
/// an entry for each node, or none.
Diagram make_diagram(std::string_view title, std::string_view remark, const Model& model,
                     std::span<const Plan* const> plans, std::span<const double> seconds);

/// For Graphviz.
std::string to_dot(const Diagram& diagram);
/// One page that needs no other file and runs no script.
std::string to_html(const Diagram& diagram);

}  // namespace weft::cli
