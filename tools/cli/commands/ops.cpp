#include <algorithm>
#include <map>

#include "graph/format/json_text.h"
#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "runtime/device/open_gpu.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs/model_flags.h"

namespace weft::cli {
namespace {

using Texts = std::vector<std::string>;
using Families = std::map<std::string_view, std::vector<const OpDef*>>;

constexpr std::string_view kVariableNames = "TUVW";

// A view has no kernel: it is wherever its input is.
Texts devices_of(const OpDef& op) {
  static const std::vector<std::string_view> on_gpu = cuda_op_names();
  const bool has_kernel = std::find(on_gpu.begin(), on_gpu.end(), op.name) != on_gpu.end();
  return has_kernel || (op.view != nullptr && !on_gpu.empty()) ? Texts{"cpu", "cuda"} : Texts{"cpu"};
}

Texts dtype_names(TypeSet types) {
  Texts names;
  for (int number = 1; number < kDTypeCount; ++number) {
    if (types.contains(static_cast<DType>(number))) names.push_back(str(static_cast<DType>(number)));
  }
  return names;
}

// "bool, integers, floats"
std::string dtype_summary(TypeSet types) {
  const std::pair<TypeSet, std::string_view> groups[] = {
      {kEveryType, "all but string"}, {kIntegerTypes, "integers"}, {kFloatTypes, "floats"},
      {kComplexTypes, "complex"},     {kFloat8Types, "float8"},    {kSubByteTypes, "sub-byte"}};
  Texts parts;
  TypeSet covered;
  for (int number = 1; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (!types.contains(dtype) || covered.contains(dtype)) continue;
    const auto* group = std::find_if(std::begin(groups), std::end(groups), [&](const auto& candidate) {
      return candidate.first.contains(dtype) && (candidate.first | types) == types;
    });
    parts.emplace_back(group != std::end(groups) ? group->second : dtype_name(dtype));
    if (group != std::end(groups)) covered = covered | group->first;
  }
  return joined(parts);
}

std::string type_text(const TypeRule& rule) {
  const char variable = kVariableNames[rule.variable];
  switch (rule.kind) {
    case TypeRule::Kind::kFixed: return str(rule.dtype);
    case TypeRule::Kind::kRealOf: return str("real(", variable, ')');
    case TypeRule::Kind::kComplexOf: return str("complex(", variable, ')');
    case TypeRule::Kind::kAttribute: return str(rule.attribute, " in ", variable);
    case TypeRule::Kind::kAnyValue: return "any";
    default: return str(variable);
  }
}

std::string ports_text(const std::vector<Port>& ports, bool typed) {
  Texts parts;
  for (const Port& port : ports) {
    const char* mark = port.arity == Port::Arity::kOptional   ? "?"
                       : port.arity == Port::Arity::kVariadic ? "..."
                                                              : "";
    parts.push_back(str(port.name, mark, typed ? str(": ", type_text(port.type)) : ""));
  }
  return joined(parts);
}

// "gemm(a: T, b: T, c?: T) -> y: T"
std::string signature(const OpDef& op, bool typed) {
  return str(op.name, '(', ports_text(op.inputs, typed), ") -> ", ports_text(op.outputs, typed));
}

std::string attribute_type(const AttrDef& attr) {
  Texts choices;
  for (const std::string_view choice : attr.choices) choices.push_back(json_string(choice));
  return choices.empty() ? std::string(attr_type_name(attr.type)) : joined(choices, " or ");
}

std::string attribute_default(const AttrDef& attr) {
  return attr.default_value ? json_attribute(*attr.default_value) : attr.required ? "required" : "optional";
}

// Each as a label and a text.
std::vector<std::pair<std::string, std::string>> facts_of(const OpDef& op) {
  std::vector<std::pair<std::string, std::string>> facts;
  for (int variable = 0; variable < kTypeVariableCount; ++variable) {
    if (!op.types[variable].empty())
      facts.emplace_back(str(kVariableNames[variable]), dtype_summary(op.types[variable]));
  }
  if (op.subgraph_count > 0) facts.emplace_back("Subgraphs", str(op.subgraph_count));
  facts.emplace_back("Devices", joined(devices_of(op)));
  return facts;
}

std::string json_strings(Texts texts) {
  std::transform(texts.begin(), texts.end(), texts.begin(), json_string);
  return json_row(texts);
}

std::string ports_json(const std::vector<Port>& ports) {
  Texts rows;
  for (const Port& port : ports) {
    rows.push_back(JsonObject()
                       .text("name", port.name)
                       .text("type", type_text(port.type))
                       .flag("optional", port.arity == Port::Arity::kOptional)
                       .flag("variadic", port.arity == Port::Arity::kVariadic)
                       .row());
  }
  return json_column(rows);
}

std::string op_json(const OpDef& op) {
  Texts attributes;
  for (const AttrDef& attr : op.attrs) {
    JsonObject entry;
    entry.text("name", attr.name).text("type", attr_type_name(attr.type)).flag("required", attr.required);
    if (attr.default_value) entry.add("default", json_attribute(*attr.default_value));
    if (!attr.choices.empty())
      entry.add("choices", json_strings(Texts(attr.choices.begin(), attr.choices.end())));
    attributes.push_back(entry.row());
  }
  JsonObject dtypes;
  for (int variable = 0; variable < kTypeVariableCount; ++variable) {
    if (op.types[variable].empty()) continue;
    dtypes.add(kVariableNames.substr(variable, 1), json_strings(dtype_names(op.types[variable])));
  }
  return JsonObject()
      .text("name", op.name)
      .text("family", op.family)
      .text("doc", op.doc)
      .text("signature", signature(op, true))
      .add("inputs", ports_json(op.inputs))
      .add("outputs", ports_json(op.outputs))
      .add("attributes", json_column(attributes))
      .add("dtypes", dtypes.column())
      .integer("subgraphs", op.subgraph_count)
      .add("devices", json_strings(devices_of(op)))
      .column();
}

void print_op(const OpDef& op) {
  print_line(printable(signature(op, true)), "\n\n", printable(op.doc), '\n');
  Table facts("ll");
  for (const auto& [label, text] : facts_of(op)) facts.add({label, text});
  facts.print();
  if (op.attrs.empty()) return;
  print_line();
  Table attributes("lll");
  attributes.add({"Attribute", "Type", "Default"});
  for (const AttrDef& attr : op.attrs)
    attributes.add({attr.name, attribute_type(attr), attribute_default(attr)});
  attributes.print();
}

void print_list(const Families& families) {
  for (const auto& [family, ops] : families) {
    print_line(family);
    Table table("ll");
    for (const OpDef* op : ops) {
      Texts names;
      for (const AttrDef& attr : op->attrs) names.push_back(attr.name);
      table.add({signature(*op, false), names.empty() ? "" : str('{', joined(names), '}')});
    }
    table.print("  ");
  }
  print_line("\n`weft ops NAME` describes one.");
}

// Formulas hold characters that Markdown would take for emphasis or tags.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  bool in_code = false;
  for (const char letter : text) {
    if (letter == '`') in_code = !in_code;
    if (!in_code && (letter == '*' || letter == '<' || letter == '|')) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

void print_markdown(const Families& families) {
  print_line(
      "# Ops\n\n"
      "<!-- Generated from the registry: build/release/bin/weft ops --markdown > docs/ops.md -->\n\n"
      "In a signature, `?` marks an optional input or output and `...` any number of them. "
      "Ports with the same\n"
      "letter have the same dtype. *Integers* are `int8` to `int64` and `uint8` to `uint64`, "
      "and *floats* are\n"
      "`float16`, `bfloat16`, `float32` and `float64`. A numeric attribute may be\n"
      "[fed from a value](json-graphs.md#attributes).\n\n"
      "| Family | Ops |\n|---|---|");
  for (const auto& [family, ops] : families) {
    Texts links;
    for (const OpDef* op : ops) {
      std::string anchor = op->name;
      std::transform(anchor.begin(), anchor.end(), anchor.begin(),
                     [](unsigned char c) { return std::tolower(c); });
      links.push_back(str('[', op->name, "](#", anchor, ')'));
    }
    print_line("| ", family, " | ", joined(links), " |");
  }
  for (const auto& [family, ops] : families) {
    print_line("\n## Family: ", family);
    for (const OpDef* op : ops) {
      Texts facts;
      for (const auto& [label, text] : facts_of(*op)) facts.push_back(str(label, ": ", text, '.'));
      print_line("\n### ", op->name, "\n\n`", signature(*op, true), "`\n\n", markdown_text(op->doc), "\n\n",
                 joined(facts, " "));
      if (!op->attrs.empty()) print_line("\n| Attribute | Type | Default |\n|---|---|---|");
      for (const AttrDef& attr : op->attrs) {
        print_line("| `", attr.name, "` | ", attribute_type(attr), " | ", attribute_default(attr), " |");
      }
    }
  }
}

class Ops final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.optional_argument("NAME", name_, "The op to describe; without it, all are listed");
    flags.flag("--json", json_, "Print the registry as JSON");
    flags.flag("--markdown", markdown_, "Print the op reference, docs/ops.md");
    declare_plugins(flags);
    flags.examples("  weft ops\n  weft ops gemm");
  }

  int run() override {
    Families families;
    Texts entries;
    for (const OpDef* op : name_.empty() ? all_ops() : std::vector{&get_public_op(name_)}) {
      if (op->internal) continue;
      families[op->family].push_back(op);
      if (json_) entries.push_back(op_json(*op));
    }
    if (json_) {
      print_line(name_.empty() ? json_column(entries) : entries[0]);
    } else if (markdown_) {
      print_markdown(families);
    } else {
      name_.empty() ? print_list(families) : print_op(get_op(name_));
    }
    return kSuccess;
  }

 private:
  std::string name_;
  bool json_ = false;
  bool markdown_ = false;
};

}  // namespace

std::unique_ptr<Command> make_ops() { return std::make_unique<Ops>(); }

}  // namespace weft::cli
